#ifndef TERCET_BACKENDS_HOPPER_SIM_FAULT_H
#define TERCET_BACKENDS_HOPPER_SIM_FAULT_H

#include "absl/strings/str_cat.h"

#include <cuda.h>

namespace tercet::sim {

/// Thrown for whatever the simulator refuses. The driver API turns it into a
/// result, and `cuGetErrorString` gives the message.
struct Fault {
  CUresult code;
  std::string message;
  /// Of the warp that is running, or -1 for all of its active lanes.
  int lane = -1;
};

template <typename... Parts>
[[noreturn]] void fail(CUresult code, const Parts &...parts) {
  throw Fault{code, absl::StrCat(parts...)};
}

/// For what is undefined, though hardware would carry on.
template <typename... Parts>
[[noreturn]] void failHazard(const Parts &...parts) {
  fail(CUDA_ERROR_LAUNCH_FAILED, parts...);
}

template <typename... Parts>
[[noreturn]] void failPtx(int line, const Parts &...parts) {
  fail(CUDA_ERROR_INVALID_PTX, "PTX line ", line, ": ", parts...);
}

inline std::string hex(uint64_t value) {
  return absl::StrCat("0x", absl::Hex(value));
}

} // namespace tercet::sim

#endif // TERCET_BACKENDS_HOPPER_SIM_FAULT_H
