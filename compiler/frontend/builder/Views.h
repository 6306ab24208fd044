// Operations that move elements without computing with them. Each works on the
// host when its input is there.

#ifndef TERCET_COMPILER_FRONTEND_BUILDER_VIEWS_H
#define TERCET_COMPILER_FRONTEND_BUILDER_VIEWS_H

#include "compiler/frontend/builder/Loops.h"

namespace tercet::frontend {

/// Gives the same elements another shape, which must have as many.
Tensor reshape(Builder &builder, const Tensor &tensor,
               llvm::ArrayRef<Expr> shape);

/// Dimension `i` of the result is dimension `permutation[i]` of `tensor`.
Tensor transpose(Builder &builder, const Tensor &tensor,
                 llvm::ArrayRef<unsigned> permutation);

/// `tensor` must broadcast to `shape`.
Tensor expand(Builder &builder, const Tensor &tensor,
              llvm::ArrayRef<Expr> shape);

/// A regular selection of indices in each dimension; at first, all of them.
struct Slice {
  explicit Slice(const Tensor &tensor)
      : starts(tensor.getRank(), 0), sizes(tensor.shape),
        steps(tensor.getRank(), 1) {}

  Exprs starts, sizes, steps;
};

/// The selected indices must be in range. Steps may be negative.
Tensor extractSlice(Builder &builder, const Tensor &tensor, const Slice &slice);

/// So many indices of `axis`, from `first` on. Of a constant, it is a constant
/// that takes no memory until it is written.
Tensor takeRange(Builder &builder, const Tensor &tensor, unsigned axis,
                 int64_t first, int64_t count);

/// The part at one index of `axis`, without that dimension.
Tensor pick(Builder &builder, const Tensor &tensor, unsigned axis,
            const Expr &index);

/// `table[rows[i], ...]`, where all `rows` are known to be in range.
Tensor takeRows(Builder &builder, const Tensor &table, const Tensor &rows);

Tensor reverse(Builder &builder, const Tensor &tensor, unsigned axis);

/// The amounts must not be negative.
Tensor pad(Builder &builder, const Tensor &tensor, llvm::ArrayRef<Expr> before,
           llvm::ArrayRef<Expr> after, const Scalar &value);

} // namespace tercet::frontend

#endif // TERCET_COMPILER_FRONTEND_BUILDER_VIEWS_H
