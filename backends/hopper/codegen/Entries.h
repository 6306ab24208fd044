// From an outlined entry to a function that the GPU can run (abi/LaunchAbi.h).

#ifndef TERCET_BACKENDS_HOPPER_CODEGEN_ENTRIES_H
#define TERCET_BACKENDS_HOPPER_CODEGEN_ENTRIES_H

#include "compiler/codegen/gpu/Outline.h"

namespace tercet::hopper {

// References (compiler/codegen/gpu/HostFunction.h).

mlir::Value referToShared(Builder &b, int64_t offset, mlir::Type element,
                          int64_t count);
/// A pointer.
mlir::Value referToTensorMap(Builder &b, int64_t slot);

struct Entry {
  /// Puts `outlined` in `module`, behind a kernel that records its failures.
  /// Unless `isAligned`, nothing is said of the alignment of its memory.
  void adopt(gpu::Entry &outlined, mlir::ModuleOp module, bool isAligned);
  /// Once `module` is in the LLVM dialect, as NVVM's attributes need.
  void markAsKernel(mlir::ModuleOp module) const;

  std::string name;
  int64_t maxThreads = 0;
  /// What each thread starts with at most, if that matters.
  std::optional<int64_t> registers;
  /// It changes what the caller can see, so a failure before it stops it.
  bool updatesInPlace = false;
  /// Its blocks start while the launch before it runs, and wait for its end.
  bool startsEarly = false;
  /// As abi/LaunchAbi.h says.
  bool takesRow = false;

  // `adopt` sets these.
  int64_t sharedBytes = 0;
  int64_t tensorMaps = 0;
  bool canFail = false;
  std::vector<bool> isInRow;
};

/// Once `module` is in the LLVM dialect, moves the texts of its checks to
/// `strings`, and leaves their numbers.
void numberStrings(mlir::ModuleOp module, std::vector<std::string> &strings);

} // namespace tercet::hopper

#endif // TERCET_BACKENDS_HOPPER_CODEGEN_ENTRIES_H
