"""Environments of build/locks that are installed only when a target needs them."""

def _environment_repository(ctx):
    ctx.watch(ctx.attr.lock)
    name = ctx.path(ctx.attr.lock).basename.rpartition(".")[0]
    result = ctx.execute([Label("//build:environment"), name], timeout = 3600)
    if result.return_code != 0:
        fail("Cannot install the %s environment:\n%s" % (name, result.stderr))
    prefix = result.stdout.strip()
    for path in ctx.attr.files:
        ctx.symlink(prefix + "/" + path, path.rpartition("/")[2])
    for path in ctx.attr.sdk_files:
        ctx.symlink(ctx.os.environ["TERCET_SDK"] + "/" + path, path.rpartition("/")[2])
    ctx.file("prefix.bzl", "PREFIX = %r\n" % prefix)
    ctx.file("BUILD.bazel", ctx.attr.build or ctx.read(ctx.attr.build_file))

environment_repository = repository_rule(
    _environment_repository,
    doc = "Has the environment's place as `PREFIX` of prefix.bzl.",
    attrs = {
        "build": attr.string(doc = "The text of its BUILD file."),
        "build_file": attr.label(doc = "Has that text instead."),
        "files": attr.string_list(doc = "Paths in the environment, linked by their last part."),
        "lock": attr.label(mandatory = True),
        "sdk_files": attr.string_list(doc = "Paths in the SDK, likewise."),
    },
    # The SDK moves with the cache.
    environ = ["TERCET_SDK"],
)
