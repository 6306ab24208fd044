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

# What the compiler and lld use of LLVM, by llvm-config's names.
_LLVM_COMPONENTS = ["lto", "nvptx", "option", "passes", "x86asmparser", "x86codegen"]

def _list_archives(ctx, prefix):
    """The linker's flags for MLIR's and LLVM's static libraries. lld takes them in any order."""
    llvm = ctx.execute([prefix + "/bin/llvm-config", "--link-static", "--libs"] + _LLVM_COMPONENTS)
    if llvm.return_code != 0:
        fail("llvm-config failed:\n" + llvm.stderr)
    mlir = [
        "-l:" + file.basename
        for file in ctx.path(prefix + "/lib").readdir()
        if file.basename.startswith("libMLIR") and file.basename.endswith(".a")
    ]

    # It defines `main`.
    mlir.remove("-l:libMLIRMlirOptMain.a")
    return sorted(mlir) + llvm.stdout.strip().split(" ")

def _sdk_repository(ctx):
    prefix = ctx.os.environ.get("TERCET_SDK")
    if not prefix:
        fail("Run ./bazelw, which installs the SDK, instead of bazel.")
    for path in _FILES:
        ctx.symlink(prefix + "/" + path, path.rpartition("/")[2])
    ctx.file("prefix.bzl", "SDK_PREFIX = %r\n" % prefix)
    ctx.template("BUILD.bazel", Label("//build:sdk.BUILD.tpl"), {
        "%{archives}": " ".join(_list_archives(ctx, prefix)),
        "%{prefix}": prefix,
    })

sdk_repository = repository_rule(_sdk_repository, environ = ["TERCET_SDK"])
