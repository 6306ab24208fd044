workspace(name = "tercet")

# Bazel would download these three while resolving toolchains.
[local_repository(
    name = name,
    path = "build/offline/" + name,
) for name in [
    "bazel_skylib",
    "rules_cc",
    "rules_python",
]]

load("//build:sdk.bzl", "sdk_repository")

sdk_repository(name = "sdk")

load("//build:environment.bzl", "environment_repository")

environment_repository(
    name = "cuda",
    build = """cc_library(
    name = "cuda",
    hdrs = ["cuda.h"],
    includes = ["."],
    visibility = ["//visibility:public"],
)""",
    files = ["targets/x86_64-linux/include/cuda.h"],
    lock = "//build:locks/cuda.lock",
)

environment_repository(
    name = "mpi",
    build = "# Tests use it through prefix.bzl.",
    lock = "//build:locks/mpi.lock",
)

environment_repository(
    name = "nanobind",
    build_file = "//build:nanobind.BUILD.bazel",
    files = [
        "bin/python3",
        "include/python3.12",
        "lib/python3.12/site-packages/nanobind",
    ],
    lock = "//build:locks/nanobind.lock",
    sdk_files = ["include/python3.11"],
)

environment_repository(
    name = "nvidia",
    build = 'exports_files(["libdevice.10.bc", "nvdisasm", "ptxas"])',
    files = [
        "nvidia/cu13/bin/nvdisasm",
        "nvidia/cu13/bin/ptxas",
        "nvidia/cu13/nvvm/libdevice/libdevice.10.bc",
    ],
    lock = "//build:locks/nvidia.wheels",
)

environment_repository(
    name = "onnxruntime",
    build = """py_library(
    name = "onnxruntime",
    srcs = glob([
        "onnxruntime/*.py",
        "onnxruntime/capi/*.py",
    ]),
    data = glob(["onnxruntime/capi/*.so"]),
    imports = ["."],
    visibility = ["//visibility:public"],
)""",
    files = ["onnxruntime"],
    lock = "//build:locks/onnxruntime.wheels",
)

environment_repository(
    name = "packaging",
    build = 'exports_files(["cmake"])',
    files = ["bin/cmake"],
    lock = "//build:locks/packaging.lock",
)

environment_repository(
    name = "triton",
    build = 'exports_files(["ptxas"])',
    files = ["bin/ptxas"],
    lock = "//build:locks/triton.lock",
)

environment_repository(
    name = "vulkan",
    build_file = "//build:vulkan.BUILD.bazel",
    files = [
        "bin/spirv-dis",
        "bin/spirv-val",
        "include/vk_video",
        "include/vma/vk_mem_alloc.h",
        "include/vulkan",
    ],
    lock = "//build:locks/vulkan.lock",
)

load("//build/lint:sources.bzl", "lint_repository")

lint_repository(name = "lint")

register_toolchains(
    "@sdk//:cc_toolchain",
    "@sdk//:python_toolchain",
)
