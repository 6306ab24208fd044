package(default_visibility = ["//visibility:public"])

exports_files([
    "spirv-dis",
    "spirv-val",
])

cc_library(
    name = "headers",
    hdrs = glob([
        "vk_video/*.h",
        "vulkan/*.h",
    ]),
    defines = ["VK_NO_PROTOTYPES"],
    includes = ["."],
)

genrule(
    name = "allocator_source",
    outs = ["allocator.cpp"],
    cmd = "echo '#include <vk_mem_alloc.h>' >$@",
)

cc_library(
    name = "allocator",
    srcs = ["allocator.cpp"],
    hdrs = ["vk_mem_alloc.h"],
    local_defines = [
        "VMA_DYNAMIC_VULKAN_FUNCTIONS=0",
        "VMA_IMPLEMENTATION",
        "VMA_STATIC_VULKAN_FUNCTIONS=0",
        "VMA_STATS_STRING_ENABLED=0",
    ],
    deps = [":headers"],
)
