#ifndef TERCET_COMPILER_GRAPH_WRAP_H
#define TERCET_COMPILER_GRAPH_WRAP_H

#include "compiler/ir/KernelOps.h"

namespace tercet {

/// Moves `members` into a new op of KernelOps.td, which stands where the last
/// of them did. They are of one block and in order, and nothing else uses their
/// results before that place.
template <typename Op>
Op wrap(llvm::ArrayRef<mlir::Operation *> members, auto... attributes) {
  auto isOutside = [&](mlir::OpOperand &use) {
    return llvm::none_of(members, [&](mlir::Operation *member) {
      return member->isAncestor(use.getOwner());
    });
  };
  llvm::SmallVector<mlir::Value> results;
  for (mlir::Operation *member : members)
    for (mlir::Value result : member->getResults())
      if (result.use_empty() || llvm::any_of(result.getUses(), isOutside))
        results.push_back(result);

  mlir::OpBuilder b(members.back());
  auto op =
      b.create<Op>(members.front()->getLoc(),
                   mlir::TypeRange(mlir::ValueRange(results)), attributes...);
  for (auto [inside, outside] : llvm::zip_equal(results, op->getResults()))
    inside.replaceUsesWithIf(outside, isOutside);
  mlir::Block *body = b.createBlock(&op.getRegion());
  for (mlir::Operation *member : members)
    member->moveBefore(body, body->end());
  b.create<ResultsOp>(op.getLoc(), results);
  return op;
}

} // namespace tercet

#endif // TERCET_COMPILER_GRAPH_WRAP_H
