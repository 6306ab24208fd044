#ifndef TERCET_BACKENDS_VULKAN_DRIVER_VULKANKERNELS_H
#define TERCET_BACKENDS_VULKAN_DRIVER_VULKANKERNELS_H

#include "backends/vulkan/abi/Executable_generated.h"
#include "backends/vulkan/driver/PipelineCache.h"
#include "backends/vulkan/driver/Stream.h"
#include "runtime/device/Device.h"
#include "runtime/device/LaunchLog.h"
#include "runtime/os/SharedObject.h"

#include <map>

namespace tercet::vulkan {

class VulkanKernels final : public Kernels {
public:
  /// `code` is as abi/Executable.fbs says.
  static absl::StatusOr<std::unique_ptr<VulkanKernels>>
  load(const Gpu &gpu, Stream &stream, const PipelineCache &cache,
       std::string_view code, size_t count);
  ~VulkanKernels() override;

  const format::EntryT &getEntry(size_t kernel, size_t entry) const {
    return *executable.kernels[kernel]->entries[entry];
  }
  /// Compiles it on first use, as most programs run few of their entries.
  absl::StatusOr<VkPipeline> getPipeline(const format::EntryT &entry,
                                         uint32_t threads) const;
  /// The failure that the record holds, if any.
  absl::Status explain(const FailureRecord &record, const LaunchLog &log) const;
  bool replays() const { return executable.replays; }

  const Gpu &gpu;
  uint32_t subgroupSize = 0;
  std::vector<LaunchFunction> launchers;

private:
  VulkanKernels(const Gpu &gpu, Stream &stream, const PipelineCache &cache,
                format::ExecutableT executable, os::SharedObject object)
      : gpu(gpu), stream(stream), cache(cache),
        executable(std::move(executable)), object(std::move(object)) {}

  Stream &stream;
  const PipelineCache &cache;
  format::ExecutableT executable;
  os::SharedObject object;
  mutable std::mutex mutex;
  mutable std::map<std::pair<const format::EntryT *, uint32_t>, VkPipeline>
      pipelines;
};

} // namespace tercet::vulkan

#endif // TERCET_BACKENDS_VULKAN_DRIVER_VULKANKERNELS_H
