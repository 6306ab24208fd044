#include "backends/hopper/driver/HopperDriver.h"

#include "backends/hopper/driver/HopperQueue.h"
#include "backends/hopper/driver/HopperStep.h"
#include "backends/hopper/driver/NcclNetwork.h"
#include "runtime/error/Printable.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

#include <optional>

namespace tercet::hopper {
namespace {

constexpr char kSimulator[] = "libtercet_hopper_sim.so";

class HopperDevice final : public Device {
public:
  HopperDevice(std::unique_ptr<Gpu> gpu, std::string description,
               bool takesCubins)
      : gpu(std::move(gpu)), description(std::move(description)),
        takesCubins(takesCubins) {}

  std::string describe() const override { return description + code; }
  bool sharesHostMemory() const override { return false; }

  absl::StatusOr<DeviceMemory> allocate(size_t size) override {
    ABSL_ASSIGN_OR_RETURN(void *address, gpu->allocate(size));
    return DeviceMemory{address, size};
  }
  void free(DeviceMemory memory) override {
    if (!gpu->cuda.fork.hasForked())
      gpu->free(memory.address);
  }

  absl::Status upload(const void *from, DeviceMemory to) override {
    return gpu->upload(from, to.address, to.size);
  }
  absl::Status download(DeviceMemory from, void *to) override {
    return gpu->download(from.address, to, from.size);
  }

  absl::StatusOr<std::shared_ptr<Device>> openCopier() override {
    ABSL_ASSIGN_OR_RETURN(std::unique_ptr<Gpu> other, gpu->reopen());
    return std::make_shared<HopperDevice>(std::move(other), description,
                                          takesCubins);
  }

  std::optional<absl::Status> copyBetweenPeers(Device &source,
                                               DeviceMemory from,
                                               Device &target,
                                               void *to) override {
    auto *left = dynamic_cast<HopperDevice *>(&source);
    auto *right = dynamic_cast<HopperDevice *>(&target);
    if (!left || !right || &left->gpu->cuda != &right->gpu->cuda)
      return std::nullopt;
    return gpu->copyBetweenPeers(*left->gpu, from.address, *right->gpu, to,
                                 from.size);
  }

  absl::StatusOr<std::shared_ptr<Endpoint>> openEndpoint() override {
    return openNcclEndpoint(*gpu, gpu->cuda.abandonLaunchesIf ? kSimulator
                                                              : "libnccl.so.2");
  }

  Interop *getInterop() override { return gpu.get(); }

  absl::StatusOr<std::unique_ptr<Kernels>>
  load(const artifact::Executable &executable, size_t kernelCount) override {
    for (const std::string &feature : executable.features)
      if (feature != "sm_90a")
        return absl::FailedPreconditionError("the artifact needs " +
                                             quote(feature) + " of the GPU");
    ABSL_ASSIGN_OR_RETURN(
        std::unique_ptr<HopperKernels> kernels,
        HopperKernels::load(*gpu, executable.code, kernelCount, takesCubins));
    if (takesCubins)
      code = kernels->whyPtx.empty()
                 ? ", running cubins"
                 : ", running PTX, since " + kernels->whyPtx;
    return kernels;
  }

  absl::StatusOr<std::unique_ptr<Queue>> createQueue() override {
    return HopperQueue::create(*gpu);
  }
  absl::StatusOr<std::shared_ptr<Step>>
  createStep(const Kernels &kernels) override {
    const auto &own = static_cast<const HopperKernels &>(kernels);
    if (!own.replays)
      return nullptr;
    return HopperStep::create(*this, *gpu, own);
  }
  absl::Status synchronize() override { return gpu->synchronize(); }

private:
  std::unique_ptr<Gpu> gpu;
  std::string description;
  /// What the driver took from the artifact.
  std::string code;
  bool takesCubins;
};

/// The Hopper GPUs behind one library.
struct Inventory {
  static absl::StatusOr<Inventory> take(bool isSimulated);

  const Cuda *cuda = nullptr;
  std::vector<CUdevice> devices;
  std::vector<std::string> descriptions;
};

absl::StatusOr<Inventory> Inventory::take(bool isSimulated) {
  const char *library = isSimulated ? kSimulator : "libcuda.so.1";
  const char *title = isSimulated ? "the simulator" : "NVIDIA's driver";
  Inventory found;
  ABSL_ASSIGN_OR_RETURN(found.cuda, Cuda::open(library, isSimulated),
                        _.SetPrepend() << "cannot use " << title << ": ");
  const Cuda &cuda = *found.cuda;
  int count = 0;
  ABSL_RETURN_IF_ERROR(cuda.countDevices(&count));
  std::vector<std::string> others;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    CUdevice device = 0;
    std::array<char, 256> name{};
    int major = 0, minor = 0, multiprocessors = 0;
    ABSL_RETURN_IF_ERROR(cuda.getDevice(&device, ordinal));
    ABSL_RETURN_IF_ERROR(
        cuda.getDeviceName(name.data(), name.size() - 1, device));
    for (auto [value, attribute] :
         {std::pair(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
          {&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR},
          {&multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT}})
      ABSL_RETURN_IF_ERROR(cuda.getDeviceAttribute(value, attribute, device));
    if (major != 9 || minor != 0) {
      others.push_back(
          absl::StrCat(printable(name.data()), " has ", major, ".", minor));
      continue;
    }
    found.devices.push_back(device);
    found.descriptions.push_back(absl::StrCat(
        printable(name.data()), ", ", multiprocessors, " multiprocessors"));
  }
  if (found.devices.empty())
    return absl::NotFoundError(
        absl::StrCat("no GPU is a Hopper, of compute capability 9.0",
                     others.empty() ? "" : "; ", absl::StrJoin(others, ", ")));
  return found;
}

class HopperDriver final : public Driver {
public:
  explicit HopperDriver(bool isSimulated) : isSimulated(isSimulated) {}

  std::string_view getName() const override {
    return isSimulated ? "hopper-sim" : "hopper";
  }
  std::string_view getTarget() const override { return "hopper"; }
  bool sharesDevices() const override { return true; }

  absl::StatusOr<std::vector<std::string>> listDevices() const override {
    ABSL_RETURN_IF_ERROR(getInventory().status());
    return getInventory()->descriptions;
  }

  absl::StatusOr<std::shared_ptr<Device>>
  open(size_t ordinal, const DeviceOptions &) const override {
    const Inventory &found = *getInventory();
    ABSL_ASSIGN_OR_RETURN(std::unique_ptr<Gpu> gpu,
                          Gpu::open(*found.cuda, found.devices[ordinal]));
    return std::make_shared<HopperDevice>(
        std::move(gpu), found.descriptions[ordinal], !isSimulated);
  }

private:
  const absl::StatusOr<Inventory> &getInventory() const {
    std::call_once(isTaken,
                   [this] { inventory = Inventory::take(isSimulated); });
    return inventory;
  }

  bool isSimulated;
  mutable std::once_flag isTaken;
  mutable absl::StatusOr<Inventory> inventory;
};

} // namespace

// Neither is ever destroyed, as a caller's own destructors may come later.

const Driver &getDriver() {
  static const auto *driver = new HopperDriver(/*isSimulated=*/false);
  return *driver;
}

const Driver &getSimulatorDriver() {
  static const auto *driver = new HopperDriver(/*isSimulated=*/true);
  return *driver;
}

} // namespace tercet::hopper
