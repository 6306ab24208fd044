// What ONNX Runtime's attention operators share.

#ifndef TERCET_COMPILER_FRONTEND_ONNX_OPS_HEADS_H
#define TERCET_COMPILER_FRONTEND_ONNX_OPS_HEADS_H

#include "compiler/frontend/builder/Loops.h"
#include "compiler/frontend/onnx/ops/Node.h"

namespace tercet::frontend {

/// The dimensions of a tensor whose heads have been split.
enum HeadDimension : uint8_t { kBatch, kHead, kToken, kWidth };

/// From [batch, token, head * width].
mlir::FailureOr<Tensor> splitHeads(Builder &builder, const Tensor &x,
                                   const Expr &heads, llvm::StringRef what);

struct Mask {
  /// Has a size of 1 for whichever of [batch, 1, token, key] it does not use.
  std::optional<Tensor> entries;
  /// Changes a score. The other scalars have index type.
  llvm::function_ref<Scalar(Body &, const Scalar &score, const Scalar &token,
                            const Scalar &key, const Scalar &entry)>
      apply;
  /// For each head, the score of one more key, whose value is 0.
  std::optional<Tensor> sinks;
};

/// Takes split heads, of which `sharers` have each key, and gives merged ones.
/// `node` has `scale` and `softcap`. `stages` gets the scores before the
/// softmax and after it, as [batch, head, token, key] in f32.
mlir::FailureOr<Tensor> attend(Builder &builder, const Node &node,
                               const Tensor &q, const Tensor &k,
                               const Tensor &v, int64_t sharers,
                               const Tensor *bias, const Mask &mask,
                               Tensors *stages = nullptr);

mlir::LogicalResult refuseInputsFrom(Builder &builder, const Node &node,
                                     unsigned first);

} // namespace tercet::frontend

#endif // TERCET_COMPILER_FRONTEND_ONNX_OPS_HEADS_H
