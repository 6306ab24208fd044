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

def descriptor_dialect(name, src = "Dialect.td", has_ops = False):
    """The generated code of a dialect whose attributes describe tiles.

    Args:
      name: the library of Dialect, Attributes and Ops, each as .h.inc and .cpp.inc.
      src: the .td file.
      has_ops: whether it defines ops too.
    """
    generators = {"Attributes": "attrdef", "Dialect": "dialect"}
    if has_ops:
        generators["Ops"] = "op"
    outs = {}
    for stem, generator in generators.items():
        outs[stem + ".h.inc"] = "-gen-%s-decls" % generator
        outs[stem + ".cpp.inc"] = "-gen-%s-defs" % generator
    tablegen(name, src, outs, includes = ["//compiler/ir:TileInterfaces.td"])

def lit_tests(name, srcs, tools = ["//compiler/tools:tercet-opt"], data = []):
    """One test for each file of `srcs`, run by lit with `tools` on its PATH.

    Args:
      name: the suite that holds them.
      srcs: files with RUN lines.
      tools: programs that the RUN lines call, besides FileCheck and not.
      data: other files that they read.
    """
    tools = tools + ["@sdk//:FileCheck", "@sdk//:not"]
    for src in srcs:
        native.py_test(
            name = src + ".test",
            size = "small",
            srcs = ["//build:run_lit.py"],
            main = "//build:run_lit.py",
            args = ["$(rootpath %s)" % file for file in [src] + tools],
            data = [src] + tools + data,
        )
    native.test_suite(name = name, tests = [src + ".test" for src in srcs])

def mlir_passes(name, passes, header_deps = [], **kwargs):
    """The passes that this package's Passes.td declares, a target for each.

    Args:
      name: the library of them all; `registerNamePasses` registers them.
      passes: maps each pass, which is also its file's name, to its deps.
      header_deps: what Passes.h needs besides the `tercet` dialect.
      **kwargs: passed to the library of them all.
    """
    tablegen(
        name = "passes_inc",
        src = "Passes.td",
        outs = {"Passes.h.inc": "-gen-pass-decls -name " + name.capitalize()},
    )
    native.cc_library(
        name = "passes_h",
        hdrs = ["Passes.h"],
        deps = [":passes_inc", "//compiler/ir"] + header_deps,
    )
    for source, deps in passes.items():
        mlir_library(name = source, srcs = [source + ".cpp"], deps = deps + [":passes_h"])
    native.cc_library(name = name, deps = [":passes_h"] + passes.keys(), **kwargs)
