#ifndef TERCET_BACKENDS_VULKAN_DRIVER_PIPELINECACHE_H
#define TERCET_BACKENDS_VULKAN_DRIVER_PIPELINECACHE_H

#include "backends/vulkan/driver/Gpu.h"

namespace tercet::vulkan {

/// Makes a device's pipelines. If TERCET_VULKAN_PIPELINE_CACHE names a file,
/// what the driver compiles is kept there from one process to the next.
class PipelineCache {
public:
  static absl::StatusOr<std::unique_ptr<PipelineCache>> create(const Gpu &gpu);
  ~PipelineCache();

  absl::StatusOr<VkPipeline> compile(std::span<const uint32_t> spirv,
                                     uint32_t subgroupSize) const;
  /// Lets the validation layer see a module.
  absl::Status validate(std::span<const uint32_t> spirv) const;

private:
  explicit PipelineCache(const Gpu &gpu) : gpu(gpu) {}
  absl::StatusOr<VkShaderModule>
  createModule(std::span<const uint32_t> spirv) const;
  absl::Status save() const;

  const Gpu &gpu;
  VkPipelineCache cache = nullptr;
  std::string path;
  std::string loaded;
};

} // namespace tercet::vulkan

#endif // TERCET_BACKENDS_VULKAN_DRIVER_PIPELINECACHE_H
