#ifndef TERCET_COMPILER_FRONTEND_ONNX_OPS_COMPACTION_H
#define TERCET_COMPILER_FRONTEND_ONNX_OPS_COMPACTION_H

#include "compiler/frontend/builder/Loops.h"

namespace tercet::frontend {

struct Selection {
  /// How many are chosen up to and with each element. It goes on past the last.
  Tensor totals;
  Tensor indices;
};

/// Chooses the elements of a vector that are not zero.
mlir::FailureOr<Selection> selectNonZero(Builder &builder, const Tensor &x);

/// For each place below `count`, the one index at which `places` has it.
Tensor invert(Builder &builder, const Tensor &places, const Expr &count);

} // namespace tercet::frontend

#endif // TERCET_COMPILER_FRONTEND_ONNX_OPS_COMPACTION_H
