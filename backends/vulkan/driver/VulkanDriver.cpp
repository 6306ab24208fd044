#include "backends/vulkan/driver/VulkanDriver.h"

#include "backends/vulkan/driver/Inventory.h"
#include "backends/vulkan/driver/VulkanQueue.h"
#include "backends/vulkan/driver/VulkanStep.h"
#include "runtime/error/Printable.h"
#include "runtime/os/FloatMode.h"
#include "runtime/os/Fork.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

#include <charconv>

namespace tercet::vulkan {
namespace {

/// A Vulkan driver starts threads of its own as soon as it is first used.
absl::Status checkProcess() {
  static const os::ForkDetector sinceFirstUse;
  return sinceFirstUse.check("Vulkan");
}

struct VulkanDevice final : Device {
  ~VulkanDevice() override {
    if (!checkProcess().ok())
      std::ignore =
          std::tuple(stream.release(), cache.release(), gpu.release());
  }

  std::string describe() const override { return gpu->physical.description; }
  bool sharesHostMemory() const override { return false; }

  absl::StatusOr<DeviceMemory> allocate(size_t size) override {
    ABSL_RETURN_IF_ERROR(checkProcess());
    ABSL_ASSIGN_OR_RETURN(uint64_t address, stream->allocate(size));
    return DeviceMemory{reinterpret_cast<void *>(address), size};
  }
  void free(DeviceMemory memory) override {
    if (checkProcess().ok())
      stream->free(toAddress(memory.address));
  }

  absl::Status upload(const void *from, DeviceMemory to) override {
    return stream->upload(from, toAddress(to.address), to.size);
  }
  absl::Status download(DeviceMemory from, void *to) override {
    ABSL_RETURN_IF_ERROR(checkProcess());
    return stream->download(toAddress(from.address), to, from.size);
  }

  absl::StatusOr<std::unique_ptr<Kernels>>
  load(const artifact::Executable &executable, size_t kernelCount) override {
    for (const std::string &feature : executable.features)
      if (!gpu->physical.features.contains(feature))
        return absl::FailedPreconditionError(
            absl::StrCat("the artifact needs ", quote(feature),
                         ", which the device lacks (", describe(),
                         "); if its profile asked for that, compile with "
                         "--vulkan portable"));
    ABSL_ASSIGN_OR_RETURN(std::unique_ptr<VulkanKernels> kernels,
                          VulkanKernels::load(*gpu, *stream, *cache,
                                              executable.code, kernelCount));
    kernels->subgroupSize = gpu->physical.subgroupSize;
    for (std::string_view feature : executable.features)
      if (absl::ConsumePrefix(&feature, kSubgroupSize))
        std::from_chars(feature.begin(), feature.end(), kernels->subgroupSize);
    return kernels;
  }

  absl::StatusOr<std::unique_ptr<Queue>> createQueue() override {
    return VulkanQueue::create(*stream);
  }
  absl::StatusOr<std::shared_ptr<Step>>
  createStep(const Kernels &kernels) override {
    const auto &own = static_cast<const VulkanKernels &>(kernels);
    if (!own.replays())
      return nullptr;
    return VulkanStep::create(*this, *stream, own);
  }
  absl::Status synchronize() override { return stream->synchronize(); }

  std::unique_ptr<Gpu> gpu;
  std::unique_ptr<PipelineCache> cache;
  std::unique_ptr<Stream> stream;
};

class VulkanDriver final : public Driver {
  std::string_view getName() const override { return "vulkan"; }
  std::string_view getTarget() const override { return "vulkan"; }
  bool sharesDevices() const override { return true; }

  absl::StatusOr<std::vector<std::string>> listDevices() const override {
    ABSL_RETURN_IF_ERROR(checkProcess());
    // A software driver runs kernels on the threads that it starts here.
    os::DefaultFloatMode floatMode;
    ABSL_RETURN_IF_ERROR(Inventory::get().status());
    std::vector<std::string> descriptions;
    for (const PhysicalDevice &device : Inventory::get()->devices)
      descriptions.push_back(device.description);
    return descriptions;
  }

  absl::StatusOr<std::shared_ptr<Device>>
  open(size_t ordinal, const DeviceOptions &) const override {
    const Inventory &found = *Inventory::get();
    auto device = std::make_shared<VulkanDevice>();
    ABSL_ASSIGN_OR_RETURN(device->gpu,
                          Gpu::open(*found.api, found.devices[ordinal]));
    ABSL_ASSIGN_OR_RETURN(device->cache, PipelineCache::create(*device->gpu));
    ABSL_ASSIGN_OR_RETURN(device->stream, Stream::create(*device->gpu));
    return device;
  }
};

} // namespace

/// It is never destroyed, as a caller's own destructors may come later.
const Driver &getDriver() {
  static const auto *driver = new VulkanDriver;
  return *driver;
}

} // namespace tercet::vulkan
