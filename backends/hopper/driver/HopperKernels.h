#ifndef TERCET_BACKENDS_HOPPER_DRIVER_HOPPERKERNELS_H
#define TERCET_BACKENDS_HOPPER_DRIVER_HOPPERKERNELS_H

#include "backends/hopper/abi/LaunchAbi.h"
#include "backends/hopper/driver/Gpu.h"
#include "runtime/device/Device.h"
#include "runtime/device/LaunchLog.h"
#include "runtime/os/SharedObject.h"

namespace tercet::hopper {

class HopperKernels final : public Kernels {
public:
  struct Entry {
    CUfunction function;
    uint32_t sharedBytes;
    uint32_t tensorMaps;
    bool canFail;
    bool startsEarly;
    bool takesRow;
    /// For each of the launcher's words, whether a row stands in for it.
    std::vector<bool> isInRow;
  };
  struct Kernel {
    CUmodule module = nullptr;
    LaunchFunction launcher = nullptr;
    std::vector<Entry> entries;
    /// What its failures name, counted from 1.
    std::vector<std::string> strings;
  };

  /// `code` is as abi/Executable.fbs says. The simulator takes no cubin.
  static absl::StatusOr<std::unique_ptr<HopperKernels>>
  load(Gpu &gpu, std::string_view code, size_t count, bool takesCubins);
  ~HopperKernels() override;

  /// The failure that the record holds, if any.
  absl::Status explain(const FailureRecord &record, const LaunchLog &log) const;

  std::vector<Kernel> kernels;
  /// Why some module was loaded from PTX and not from a cubin, unless empty.
  std::string whyPtx;
  bool replays = false;

private:
  HopperKernels(Gpu &gpu, os::SharedObject launchers)
      : gpu(gpu), launchers(std::move(launchers)) {}

  Gpu &gpu;
  os::SharedObject launchers;
};

} // namespace tercet::hopper

#endif // TERCET_BACKENDS_HOPPER_DRIVER_HOPPERKERNELS_H
