"""Generates C++ from FlatBuffers schemas."""

def flatbuffers_header(name, src, object_api = False):
    """Makes NAME_generated.h from NAME.fbs.

    Args:
      name: the rule.
      src: the schema.
      object_api: whether each table also gets a mutable struct.
    """
    native.genrule(
        name = name,
        srcs = [src],
        outs = [src.removesuffix(".fbs") + "_generated.h"],
        cmd = "$(location @sdk//:flatc) --cpp %s -o $(@D) $<" %
              ("--gen-object-api" if object_api else ""),
        tools = ["@sdk//:flatc"],
    )
