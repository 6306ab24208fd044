#ifndef TERCET_COMPILER_FRONTEND_STABLEHLO_PADDING_H
#define TERCET_COMPILER_FRONTEND_STABLEHLO_PADDING_H

#include "compiler/frontend/stablehlo/Instruction.h"

namespace tercet::frontend::stablehlo {

/// What goes before, after and between the elements of each dimension. The
/// first two may be negative, and then cut.
struct Padding {
  /// From `padding`, and the dilations of that name.
  static Padding read(OpReader &op, llvm::StringRef dilations, unsigned rank);
  /// From a pair for each dimension.
  void setEnds(llvm::ArrayRef<Expr> pairs);

  /// Negative if more is cut than there is.
  Expr getSize(unsigned axis, const Expr &size) const;
  Tensor apply(Builder &builder, const Tensor &x, const Scalar &value) const;

  Exprs low, high, interior;
};

/// How many windows of `size` taps fit in `length`.
Expr countWindows(const Expr &length, const Expr &size, int64_t stride,
                  int64_t dilation);

} // namespace tercet::frontend::stablehlo

#endif // TERCET_COMPILER_FRONTEND_STABLEHLO_PADDING_H
