"""Macros for code that builds on MLIR: libraries, TableGen and lit tests."""

load("@sdk//:prefix.bzl", "SDK_PREFIX")

# The compiler's time goes into the prebuilt LLVM and MLIR, so optimising our
# side harder would only slow the build.
MLIR_COPTS = ["-O1"]

def mlir_library(name, deps = [], copts = [], pch = "//build:mlir_pch", **kwargs):
    """A cc_library that links MLIR and uses a precompiled header."""
    native.cc_library(
        name = name,
        additional_compiler_inputs = [pch] + kwargs.pop("additional_compiler_inputs", []),
        copts = MLIR_COPTS + ["-include-pch", "$(location %s)" % pch] + copts,
        deps = deps + ["//build:llvm_sanitizer_options", "@sdk//:mlir"],
        **kwargs
    )

def tablegen(name, src, outs, includes = [], **kwargs):
    """Runs mlir-tblgen, and makes the results a library of textual headers.

    Args:
      name: the library.
      src: the .td file.
      outs: maps each generated file to mlir-tblgen's flags for it.
      includes: the .td files of ours that `src` includes.
      **kwargs: passed to the library.
    """
    for out, flags in outs.items():
        native.genrule(
            name = name + "_" + out.replace(".", "_"),
            srcs = [src] + includes,
            outs = [out],
            cmd = "$(location @sdk//:mlir-tblgen) %s -I. -I%s/include $(location %s) -o $@" %
                  (flags, SDK_PREFIX, src),
            tools = ["@sdk//:mlir-tblgen"],
        )
    native.cc_library(name = name, textual_hdrs = outs.keys(), **kwargs)

# buildifier: disable=unnamed-macro
def lit_files():
    """Offers this package's `test` folder to //cli/tools, which has the programs that run it."""
    native.filegroup(
        name = "lit_files",
        srcs = native.glob(["test/*"]),
        visibility = ["//cli/tools:__pkg__"],
    )

def lit_test(name, package, tools):
    """Runs lit on a package's `lit_files`.

    Args:
      name: the test.
      package: the package.
      tools: programs that the RUN lines call, besides FileCheck and not.
    """
    tools = tools + ["@sdk//:FileCheck", "@sdk//:not"]
    native.py_test(
        name = name,
        size = "small",
        srcs = ["//build:run_lit.py"],
        main = "//build:run_lit.py",
        args = [package + "/test"] + ["$(rootpath %s)" % tool for tool in tools],
        data = ["//%s:lit_files" % package] + tools,
    )
