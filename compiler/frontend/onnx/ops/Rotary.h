// ONNX Runtime's rotary embedding.

#ifndef TERCET_COMPILER_FRONTEND_ONNX_OPS_ROTARY_H
#define TERCET_COMPILER_FRONTEND_ONNX_OPS_ROTARY_H

#include "compiler/frontend/builder/Builder.h"

namespace tercet::frontend {

/// Turns pairs among the first elements of each head, as many as the tables
/// have angles. `positions` is [batch, token].
mlir::FailureOr<Tensor> rotate(Builder &builder, const Tensor &x,
                               const Tensor &positions, const Tensor &cosines,
                               const Tensor &sines, bool isInterleaved);

/// Counts on from one start for each sequence.
Tensor countFrom(Builder &builder, const Tensor &starts, const Expr &tokens);

} // namespace tercet::frontend

#endif // TERCET_COMPILER_FRONTEND_ONNX_OPS_ROTARY_H
