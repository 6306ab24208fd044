#include "backends/vulkan/driver/PipelineCache.h"

#include "backends/vulkan/abi/LaunchAbi.h"
#include "runtime/error/Printable.h"
#include "runtime/os/AtomicFile.h"

#include <cstring>
#include <fstream>

namespace tercet::vulkan {

/// The driver itself ignores the cache of another device or version.
static bool isCacheOrEmpty(std::string_view contents) {
  VkPipelineCacheHeaderVersionOne header{};
  std::memcpy(&header, contents.data(),
              std::min(contents.size(), sizeof(header)));
  return contents.empty() ||
         (contents.size() >= sizeof(header) &&
          header.headerSize == sizeof(header) &&
          header.headerVersion == VK_PIPELINE_CACHE_HEADER_VERSION_ONE);
}

absl::StatusOr<std::unique_ptr<PipelineCache>>
PipelineCache::create(const Gpu &gpu) {
  std::unique_ptr<PipelineCache> made(new PipelineCache(gpu));
  if (const char *path = std::getenv("TERCET_VULKAN_PIPELINE_CACHE");
      path && *path) {
    ABSL_RETURN_IF_ERROR(os::AtomicFile::create(path).status()).SetPrepend()
        << "TERCET_VULKAN_PIPELINE_CACHE: ";
    std::ifstream file(path, std::ios::binary);
    made->loaded.assign(std::istreambuf_iterator<char>(file), {});
    if (!isCacheOrEmpty(made->loaded))
      return absl::InvalidArgumentError("TERCET_VULKAN_PIPELINE_CACHE names " +
                                        quote(path) +
                                        ", which is another kind of file");
    made->path = path;
  }
  VkPipelineCacheCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
      .initialDataSize = made->loaded.size(),
      .pInitialData = made->loaded.data()};
  ABSL_RETURN_IF_ERROR(
      gpu.api.createCache(gpu.device, &info, nullptr, &made->cache));
  return made;
}

/// A cache that cannot be saved costs only time.
PipelineCache::~PipelineCache() {
  if (cache && !path.empty())
    save().IgnoreError();
  gpu.api.destroyCache(gpu.device, cache, nullptr);
}

absl::Status PipelineCache::save() const {
  size_t size = 0;
  ABSL_RETURN_IF_ERROR(gpu.api.getCacheData(gpu.device, cache, &size, nullptr));
  std::string contents(size, '\0');
  ABSL_RETURN_IF_ERROR(
      gpu.api.getCacheData(gpu.device, cache, &size, contents.data()));
  contents.resize(size);
  if (contents == loaded)
    return absl::OkStatus();
  return os::AtomicFile::write(path, contents);
}

absl::StatusOr<VkShaderModule>
PipelineCache::createModule(std::span<const uint32_t> spirv) const {
  VkShaderModuleCreateInfo info{.sType =
                                    VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                .codeSize = spirv.size_bytes(),
                                .pCode = spirv.data()};
  VkShaderModule module = nullptr;
  ABSL_RETURN_IF_ERROR(
      gpu.api.createModule(gpu.device, &info, nullptr, &module));
  return module;
}

absl::Status PipelineCache::validate(std::span<const uint32_t> spirv) const {
  ABSL_ASSIGN_OR_RETURN(VkShaderModule module, createModule(spirv));
  gpu.api.destroyModule(gpu.device, module, nullptr);
  return Api::takeComplaints();
}

absl::StatusOr<VkPipeline>
PipelineCache::compile(std::span<const uint32_t> spirv,
                       uint32_t subgroupSize) const {
  ABSL_ASSIGN_OR_RETURN(VkShaderModule module, createModule(spirv));
  VkPipelineShaderStageRequiredSubgroupSizeCreateInfo size{
      .sType =
          VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
      .requiredSubgroupSize = subgroupSize};
  VkComputePipelineCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                .pNext = gpu.physical.choosesSubgroupSize ? &size : nullptr,
                .flags =
                    VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT,
                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .module = module,
                .pName = kEntryName},
      .layout = gpu.layout};
  VkPipeline pipeline = nullptr;
  absl::Status status =
      gpu.api.createPipelines(gpu.device, cache, 1, &info, nullptr, &pipeline);
  gpu.api.destroyModule(gpu.device, module, nullptr);
  ABSL_RETURN_IF_ERROR(status);
  return pipeline;
}

} // namespace tercet::vulkan
