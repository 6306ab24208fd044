// What the ops of a rows kernel (ir/Kernel.h) may do.

#ifndef TERCET_COMPILER_GRAPH_ROWS_H
#define TERCET_COMPILER_GRAPH_ROWS_H

#include "compiler/ir/Generics.h"

namespace tercet {

/// Whether the first `rank` loops index the first `rank` dimensions, and no
/// others.
inline bool startsWithRow(mlir::AffineMap map, unsigned rank) {
  if (map.getNumResults() < rank)
    return false;
  for (unsigned loop = 0; loop < rank; ++loop)
    if (map.getResult(loop) != getAffineDimExpr(loop, map.getContext()) ||
        map.getSliceMap(rank, map.getNumResults() - rank).isFunctionOfDim(loop))
      return false;
  return true;
}

inline bool writesRows(mlir::linalg::GenericOp op, unsigned rank) {
  return isRegular(op) && !matchContraction(op) &&
         llvm::all_of(op.getDpsInitsMutable(), [&](mlir::OpOperand &init) {
           return startsWithRow(op.getMatchingIndexingMap(&init), rank);
         });
}

inline bool readsRow(mlir::OpOperand &use, unsigned rank) {
  auto user = llvm::dyn_cast<mlir::linalg::GenericOp>(use.getOwner());
  return user && writesRows(user, rank) &&
         startsWithRow(user.getMatchingIndexingMap(&use), rank);
}

} // namespace tercet

#endif // TERCET_COMPILER_GRAPH_ROWS_H
