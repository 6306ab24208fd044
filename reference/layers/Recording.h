#ifndef TERCET_REFERENCE_LAYERS_RECORDING_H
#define TERCET_REFERENCE_LAYERS_RECORDING_H

#include "compiler/ir/Ops.h"
#include "reference/check/HostCall.h"

namespace tercet::check {

uint64_t hashBytes(std::span<const char> bytes);

/// Whether a dispatch is given this tensor as a weight, which lies as the
/// target has chosen to lay it out.
bool isWeight(mlir::Value tensor);

/// What one launch was given, and what it wrote.
struct RecordedLaunch {
  /// By tensor operand.
  std::vector<uint64_t> hashes;
  /// By result.
  std::vector<std::vector<char>> results;
};

/// One call of a program, with all that passed between its kernels.
struct Recording {
  /// `program` is the module of dispatches that the session's was compiled
  /// from. It fails only if the machine has no room; see `call->status`.
  static absl::StatusOr<Recording> take(Session &session,
                                        mlir::ModuleOp program,
                                        std::span<Tensor *const> inputs);

  /// By site, and then in the order in which they ran.
  std::vector<std::vector<RecordedLaunch>> launches;
  int64_t launchCount = 0;
  std::optional<HostCall> call;
};

} // namespace tercet::check

#endif // TERCET_REFERENCE_LAYERS_RECORDING_H
