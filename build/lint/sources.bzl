"""Gives the linters every source file of the workspace, with no list to keep."""

_KINDS = {
    "cpp": (".c", ".cpp", ".h"),
    "python": (".py", ".pyi"),
    "settings": (".clang-format", "mypy.ini", "ruff.toml"),
    "starlark": (".bazel", ".bzl", "WORKSPACE"),
}
_MAX_DEPTH = 16

def _is_ours(directory):
    name = directory.basename
    is_hidden = name.startswith(".") and name != ".ci"
    return not (is_hidden or name.startswith("bazel-") or name == "__pycache__")

def _list_files(root):
    files = []
    directories = [root]
    for _ in range(_MAX_DEPTH):
        entries = [entry for each in directories for entry in each.readdir(watch = "yes")]
        files += [entry for entry in entries if not entry.is_dir]
        directories = [entry for entry in entries if entry.is_dir and _is_ours(entry)]
    return files

def _lint_repository(ctx):
    groups = {kind: [] for kind in _KINDS}
    for file in _list_files(ctx.workspace_root):
        for kind, endings in _KINDS.items():
            if file.basename.endswith(endings):
                link = "tree" + str(file).removeprefix(str(ctx.workspace_root))

                # Under its own name, a BUILD file would start a package here.
                link = link.replace("BUILD.bazel", "BUILD.linked.bazel")
                ctx.symlink(file, link)
                groups[kind].append(link)
    ctx.file("prefix.bzl", "LINT_PREFIX = %r\n" % ctx.getenv("TERCET_LINT"))
    ctx.file("BUILD.bazel", "\n".join([
        "filegroup(name = %r, srcs = %r, visibility = ['//visibility:public'])" % (kind, sorted(links))
        for kind, links in groups.items()
    ]))

lint_repository = repository_rule(_lint_repository)
