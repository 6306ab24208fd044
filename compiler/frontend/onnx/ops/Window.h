// The sliding window that convolutions and pools share.

#ifndef TERCET_COMPILER_FRONTEND_ONNX_OPS_WINDOW_H
#define TERCET_COMPILER_FRONTEND_ONNX_OPS_WINDOW_H

#include "compiler/frontend/builder/Loops.h"
#include "compiler/frontend/onnx/ops/Node.h"

namespace tercet::frontend {

/// An attribute with `count` entries of at least `least`, which is also their
/// default.
mlir::FailureOr<std::vector<int64_t>>
getWindowInts(Builder &builder, const Node &node, llvm::StringRef name,
              size_t count, int64_t least);

mlir::FailureOr<llvm::StringRef> getAutoPad(Builder &builder, const Node &node);

/// Each member has an entry for each spatial dimension.
struct Window {
  /// Reads strides, dilations, pads, auto_pad and ceil_mode. The input is
  /// `node[0]`, whose first two dimensions are the batch and the channels.
  static mlir::FailureOr<Window> read(Builder &builder, const Node &node,
                                      llvm::ArrayRef<Expr> kernel);

  /// Pads the input so that every window lies inside it.
  Tensor padInput(Builder &builder, const Tensor &input,
                  const Scalar &value) const;
  /// Appends the spatial indices into the padded input, given the first of the
  /// loops over the output and the first of those over the kernel.
  void appendIndices(Access &input, unsigned outputLoop,
                     unsigned kernelLoop) const;

  Exprs kernel, output, padBefore, padAfter;
  std::vector<int64_t> strides, dilations;
};

} // namespace tercet::frontend

#endif // TERCET_COMPILER_FRONTEND_ONNX_OPS_WINDOW_H
