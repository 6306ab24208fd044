// How GroupQueryAttention stores keys or values: as they are, or quantised.

#ifndef TERCET_COMPILER_FRONTEND_ONNX_OPS_CACHECODING_H
#define TERCET_COMPILER_FRONTEND_ONNX_OPS_CACHECODING_H

#include "compiler/frontend/builder/Loops.h"
#include "compiler/frontend/onnx/ops/Node.h"

namespace tercet::frontend {

/// All tensors here are [batch, head, token, width].
struct CacheCoding {
  /// `attribute` names the kind of `scales`. `past` and `scales` may be null.
  static mlir::FailureOr<CacheCoding>
  read(Builder &builder, const Node &node, llvm::StringRef attribute,
       const Tensor *past, const Tensor *scales, const Tensor &fresh);

  /// To elements of a byte each, even if they have 4 bits.
  Tensor round(Builder &builder, const Tensor &fresh) const;
  /// To the cache's own form, and back to `floats`.
  Tensor encode(Builder &builder, const Tensor &fresh) const;
  Tensor decode(Builder &builder, const Tensor &stored) const;

  mlir::Type floats;
  /// For each [head, width], if the cache is quantised.
  std::optional<Tensor> scales;
  /// Of a rounded element.
  mlir::Type element;
  /// Then a byte has two elements, the low nibble first, each plus 8.
  bool hasNibbles = false;
};

} // namespace tercet::frontend

#endif // TERCET_COMPILER_FRONTEND_ONNX_OPS_CACHECODING_H
