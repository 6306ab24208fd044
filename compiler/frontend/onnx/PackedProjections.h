#ifndef TERCET_COMPILER_FRONTEND_ONNX_PACKEDPROJECTIONS_H
#define TERCET_COMPILER_FRONTEND_ONNX_PACKEDPROJECTIONS_H

#include "compiler/frontend/onnx/ops/Lowerings.h"

namespace tercet::frontend {

/// Turns the one matmul that gives an attention's queries, keys and values into
/// three. An even cut of each then gives a device the columns of its own heads.
class PackedProjections {
public:
  explicit PackedProjections(Builder &builder) : builder(builder) {}

  /// For each node of the decoder, once `lowering` has lowered it.
  void note(llvm::StringRef name, const Lowering &lowering, const Node &node);
  /// Gives a GroupQueryAttention three inputs, if its packed one is a matmul by
  /// weights, with or without a bias.
  mlir::LogicalResult unpack(Node &attention);

private:
  enum class Kind : uint8_t { MatMul, MatMulNBits, Bias };
  struct Step {
    Kind kind;
    Lowering lowering;
    Node node;
    mlir::Location location;
  };

  mlir::FailureOr<Tensor> computeColumns(const Tensor &whole, int64_t first,
                                         int64_t count);

  Builder &builder;
  /// By their results.
  llvm::DenseMap<mlir::Value, Step> steps;
};

} // namespace tercet::frontend

#endif // TERCET_COMPILER_FRONTEND_ONNX_PACKEDPROJECTIONS_H
