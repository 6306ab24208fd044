// Random numbers that depend on a key and a position alone, so that they are
// the same on every device and at any thread count.

#ifndef TERCET_COMPILER_FRONTEND_BUILDER_RANDOM_H
#define TERCET_COMPILER_FRONTEND_BUILDER_RANDOM_H

#include "compiler/frontend/builder/Loops.h"

namespace tercet::frontend {

/// Philox 4x32-10 (Salmon and others, 2011). All are `ui64`: the key, the two
/// halves of the counter, and the first half of the output.
Scalar drawBits(const Scalar &key, const Scalar &low, const Scalar &high);

/// The row-major position of this iteration within `shape`, as a `ui64`.
Scalar getPosition(Body &body, llvm::ArrayRef<Expr> shape);

/// A `ui64` for each position, and other ones in each iteration of the loops
/// around it. With no seed, the key is its place among the draws that have
/// none.
Tensor drawForEach(Builder &builder, llvm::ArrayRef<Expr> shape,
                   std::optional<uint32_t> seed = {});

/// In [0, 1), and exact in `type`.
Scalar toUniform(const Scalar &bits, mlir::FloatType type);

/// The inverse of the normal distribution, by integer interpolation in a table,
/// so that no device rounds it in its own way.
class NormalQuantiles {
public:
  explicit NormalQuantiles(Builder &builder);
  /// An f32, within 2e-5 of the quantile, and at most 5.5 in size.
  Scalar lookUp(Body &body, const Scalar &bits) const;

private:
  Tensor table;
};

} // namespace tercet::frontend

#endif // TERCET_COMPILER_FRONTEND_BUILDER_RANDOM_H
