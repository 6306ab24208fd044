load("@bazel_tools//tools/cpp:unix_cc_toolchain_config.bzl", "cc_toolchain_config")
load("@rules_python//python:defs.bzl", "py_runtime_pair")

package(default_visibility = ["//visibility:public"])

exports_files(glob(["*"]))

cc_toolchain_config(
    name = "config",
    abi_libc_version = "2.28",
    abi_version = "clang",
    compile_flags = [
        "-Wall",
        "-Werror",
    ],
    compiler = "clang",
    cpu = "k8",
    cxx_builtin_include_directories = ["%{prefix}"],
    cxx_flags = ["-std=c++20"],
    host_system_name = "local",
    link_flags = [
        "-fuse-ld=lld",
        "--driver-mode=g++",
        "-pthread",
        "-Wl,--as-needed",
    ],
    opt_compile_flags = [
        "-O2",
        "-DNDEBUG",
    ],
    supports_start_end_lib = True,
    target_libc = "glibc",
    target_system_name = "local",
    tool_paths = {name: "%{prefix}/bin/" + tool for name, tool in {
        "ar": "llvm-ar",
        "cpp": "clang-cpp",
        "gcc": "clang",
        "ld": "ld.lld",
        "llvm-cov": "llvm-cov",
        "nm": "llvm-nm",
        "objcopy": "llvm-objcopy",
        "objdump": "llvm-objdump",
        "strip": "llvm-strip",
    }.items()},
    toolchain_identifier = "clang21",
)

filegroup(name = "empty")

cc_toolchain(
    name = "clang",
    all_files = ":empty",
    compiler_files = ":empty",
    dwp_files = ":empty",
    linker_files = ":empty",
    objcopy_files = ":empty",
    strip_files = ":empty",
    toolchain_config = ":config",
)

toolchain(
    name = "cc_toolchain",
    toolchain = ":clang",
    toolchain_type = "@bazel_tools//tools/cpp:toolchain_type",
)

py_runtime(
    name = "python_runtime",
    interpreter_path = "%{prefix}/bin/python3",
    python_version = "PY3",
    stub_shebang = "#!%{prefix}/bin/python3",
)

py_runtime_pair(
    name = "python_runtimes",
    py3_runtime = ":python_runtime",
)

toolchain(
    name = "python_toolchain",
    toolchain = ":python_runtimes",
    toolchain_type = "@bazel_tools//tools/python:toolchain_type",
)

# The SDK's clang finds the SDK's headers and libraries by itself, so these
# targets only say what to link.

# Linked statically, a program starts sooner, holds only what it uses, and exports
# nothing of LLVM. A Vulkan driver can thus load another LLVM into its process.
cc_library(
    name = "mlir",
    linkopts = "%{archives}".split(" ") + [
        "-l:libz.so.1",
        "-lzstd",
        "-ldl",
        "-lrt",
        "-Wl,--gc-sections",
    ],
)

cc_library(
    name = "lld",
    linkopts = [
        "-llldELF",
        "-llldCommon",
    ],
    deps = [
        ":mlir",
        "@//build:omitted_targets",
    ],
)

cc_library(
    name = "onnx",
    defines = [
        "ONNX_ML=1",
        "ONNX_NAMESPACE=onnx",
    ],
    linkopts = [
        "-lonnx",
        "-lonnx_proto",
        "-lprotobuf",
    ],
    deps = [":absl"],
)

cc_library(
    name = "absl",
    linkopts = ["-labsl_" + name for name in [
        "base",
        "city",
        "cord",
        "hash",
        "log_internal_check_op",
        "log_internal_message",
        "log_internal_nullguard",
        "raw_hash_set",
        "raw_logging_internal",
        "status",
        "status_builder",
        "statusor",
        "str_format_internal",
        "strings",
        "synchronization",
        "time",
    ]],
)

cc_library(
    name = "gtest_main",
    testonly = True,
    linkopts = [
        "-lgmock",
        "-lgtest",
        "-lgtest_main",
    ],
)

cc_library(
    name = "benchmark",
    linkopts = ["-lbenchmark"],
)

cc_library(
    name = "xxhash",
    linkopts = ["-l:libxxhash.a"],
)
