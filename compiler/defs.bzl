"""Macros for what builds on the `tercet` dialect."""

load("//build:mlir.bzl", "mlir_library", "tablegen")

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
