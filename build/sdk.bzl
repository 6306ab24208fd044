"""Exposes the SDK that ./bazelw installed to Bazel, as @sdk."""

_FILES = [
    "bin/flatc",
    "bin/lit",
    "bin/mlir-tblgen",
    "bin/python3",
    "lib/clang/21/lib/linux/libclang_rt.builtins-x86_64.a",
    "libexec/llvm/FileCheck",
    "libexec/llvm/not",
]

def _sdk_repository(ctx):
    prefix = ctx.os.environ.get("TERCET_SDK")
    if not prefix:
        fail("Run ./bazelw, which installs the SDK, instead of bazel.")
    for path in _FILES:
        ctx.symlink(prefix + "/" + path, path.rpartition("/")[2])
    ctx.file("prefix.bzl", "SDK_PREFIX = %r\n" % prefix)
    ctx.template("BUILD.bazel", Label("//build:sdk.BUILD.tpl"), {"%{prefix}": prefix})

sdk_repository = repository_rule(_sdk_repository, environ = ["TERCET_SDK"])
