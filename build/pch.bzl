"""Precompiles SDK headers with the flags that their users are compiled with."""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")

def _precompiled_header(ctx):
    toolchain = find_cpp_toolchain(ctx)
    variables = cc_common.create_compile_variables(
        feature_configuration = cc_common.configure_features(ctx = ctx, cc_toolchain = toolchain),
        cc_toolchain = toolchain,
        user_compile_flags = ctx.fragments.cpp.copts + ctx.fragments.cpp.cxxopts + ctx.attr.copts,
        use_pic = True,
    )
    arguments = ctx.actions.args()
    arguments.add(toolchain.compiler_executable)
    arguments.add_all(cc_common.get_memory_inefficient_command_line(
        feature_configuration = cc_common.configure_features(ctx = ctx, cc_toolchain = toolchain),
        action_name = "c++-compile",
        variables = variables,
    ))
    arguments.add_all(ctx.attr.headers, format_each = "-include%s")
    pch = ctx.actions.declare_file(ctx.label.name + ".pch")

    # The source is empty and read from stdin, and timestamps are left out, so
    # the result holds in any sandbox and after the SDK is installed again.
    arguments.add_all(["-fpch-instantiate-templates", "-Xclang", "-fno-pch-timestamp"])
    arguments.add_all(["-c", "-x", "c++-header", "-", "-o", pch])
    ctx.actions.run_shell(
        command = '"$@" </dev/null',
        arguments = [arguments],
        outputs = [pch],
        mnemonic = "CppPch",
    )
    return [DefaultInfo(files = depset([pch]))]

precompiled_header = rule(
    _precompiled_header,
    attrs = {
        "copts": attr.string_list(),
        "headers": attr.string_list(),
        "_cc_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
    },
    fragments = ["cpp"],
    toolchains = use_cpp_toolchain(),
)
