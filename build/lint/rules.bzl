"""Lint as cached actions, all in the output group `lint`."""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")
load("@lint//:prefix.bzl", "LINT_PREFIX")
load("@sdk//:prefix.bzl", "SDK_PREFIX")

def _check(ctx, name, script, arguments, inputs):
    """Runs `script`, shows its output only if it fails, and returns a file that says it passed."""
    passed = ctx.actions.declare_file("%s.lint/%s.passed" % (ctx.label.name, name))
    ctx.actions.run_shell(
        command = '(%s) >"$0" 2>&1 || { cat "$0" >&2; exit 1; }'.replace("$0", passed.path) % script,
        arguments = arguments,
        inputs = inputs,
        outputs = [passed],
        env = {"PATH": LINT_PREFIX + "/bin:/usr/bin:/bin"},
        mnemonic = "Lint",
        progress_message = "Linting " + name,
    )
    return passed

def _lint_check(ctx):
    root = ctx.attr._settings.label.workspace_root + "/tree/"
    files = [
        file.path.removeprefix(root)
        for file in ctx.files.srcs
        if not file.basename.endswith(tuple(ctx.attr.skip_endings))
    ]
    script = 'cd %s && %s "$@"' % (root, ctx.attr.command)
    passed = _check(ctx, ctx.label.name, script, files, ctx.files.srcs + ctx.files._settings)
    return [OutputGroupInfo(lint = depset([passed]))]

lint_check = rule(
    _lint_check,
    doc = "Runs one command of the lint environment on files of @lint.",
    attrs = {
        "command": attr.string(),
        "skip_endings": attr.string_list(),
        "srcs": attr.label(),
        "_settings": attr.label(default = "@lint//:settings"),
    },
)

def _compile_flags(ctx, context):
    toolchain = find_cpp_toolchain(ctx)
    features = cc_common.configure_features(ctx = ctx, cc_toolchain = toolchain)
    return cc_common.get_memory_inefficient_command_line(
        feature_configuration = features,
        action_name = "c++-compile",
        variables = cc_common.create_compile_variables(
            feature_configuration = features,
            cc_toolchain = toolchain,
            include_directories = context.includes,
            quote_include_directories = context.quote_includes,
            system_include_directories = context.system_includes,
            preprocessor_defines = depset(transitive = [context.defines, context.local_defines]),
        ),
    )

# What the SDK's clang knows by itself, and another clang does not.
_SDK_FLAGS = [
    # The linter's own would put the headers of its LLVM first.
    "--no-default-config",
    "--sysroot=%s/x86_64-conda-linux-gnu/sysroot" % SDK_PREFIX,
    "--gcc-toolchain=" + SDK_PREFIX,
    "-isystem%s/include" % SDK_PREFIX,
    # Warnings are the compiler's business.
    "-w",
]

_PchInfo = provider("A precompiled header that clang-tidy can read.", fields = ["file"])

def _precompile(ctx):
    """Only a clang of the version that wrote a precompiled header can read it."""
    pch = ctx.actions.declare_file(ctx.label.name + ".lint.pch")
    ctx.actions.run_shell(
        command = '%s/bin/clang-22 "$@" </dev/null' % LINT_PREFIX,
        arguments = _compile_flags(ctx, cc_common.create_compilation_context()) + _SDK_FLAGS +
                    ["-include" + header for header in ctx.rule.attr.headers] +
                    ["-Xclang", "-fno-pch-timestamp", "-fpch-instantiate-templates"] +
                    # Some checks walk every header, and would read all of their bodies.
                    ["-Xclang", "-skip-function-bodies"] +
                    ["-c", "-x", "c++-header", "-", "-o", pch.path],
        outputs = [pch],
        mnemonic = "LintPch",
    )
    return [_PchInfo(file = pch)]

def _clang_tidy(target, ctx):
    if ctx.rule.kind == "precompiled_header":
        return _precompile(ctx)
    if CcInfo not in target or not ctx.rule.kind.startswith("cc_"):
        return []

    # It has the sources of the binary that it is the twin of.
    if target.label.name.startswith("installed/"):
        return []
    context = cc_common.merge_compilation_contexts(compilation_contexts = [
        each[CcInfo].compilation_context
        for each in [target] + getattr(ctx.rule.attr, "implementation_deps", [])
    ])
    flags = _compile_flags(ctx, context) + _SDK_FLAGS
    pchs = [
        input[_PchInfo].file
        for input in getattr(ctx.rule.attr, "additional_compiler_inputs", [])
        if _PchInfo in input
    ]
    for pch in pchs:
        flags = flags + ["-include-pch", pch.path]
    flags = flags + [flag for flag in getattr(ctx.rule.attr, "copts", []) if flag.startswith("--embed-dir")]
    embedded = [file for file in getattr(ctx.rule.files, "additional_compiler_inputs", []) if file.is_source]
    config = ctx.file._config
    plugin = ctx.file._plugin
    return [OutputGroupInfo(lint = depset([
        _check(
            ctx,
            source.short_path,
            'clang-tidy --quiet --config-file=%s --load=%s "$@"' % (config.path, plugin.path),
            [source.path, "--"] + flags,
            depset([source, config, plugin] + pchs + embedded, transitive = [context.headers]),
        )
        for source in ctx.rule.files.srcs
        if source.is_source and source.extension == "cpp"
    ]))]

clang_tidy = aspect(
    _clang_tidy,
    attr_aspects = ["additional_compiler_inputs"],
    attrs = {
        "_cc_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
        "_config": attr.label(default = "//:.clang-tidy", allow_single_file = True),
        "_plugin": attr.label(default = "//build/lint:own_code_only", allow_single_file = True),
    },
    fragments = ["cpp"],
    toolchains = use_cpp_toolchain(),
)
