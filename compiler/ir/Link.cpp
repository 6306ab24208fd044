#include "compiler/ir/Link.h"

using namespace mlir;
using linalg::GenericOp;

namespace tercet {

/// `passed` indexes the tensor that is passed.
static std::optional<Link> match(GenericOp op, AffineMap passed) {
  std::optional<Contraction> contraction = matchContraction(op);
  if (!contraction || !getElementTypeOrSelf(op.getResult(0)).isF32() ||
      op.getNumReductionLoops() != 1 || !passed.isProjectedPermutation() ||
      passed.getNumResults() != op.getNumParallelLoops() ||
      passed.getNumResults() < 2)
    return std::nullopt;
  unsigned k = op.getNumParallelLoops();
  SmallVector<unsigned> rows;
  for (unsigned dimension = 0; dimension + 1 < k; ++dimension)
    rows.push_back(passed.getDimPosition(dimension));
  if (llvm::is_contained(rows, k))
    return std::nullopt;
  unsigned n = 0;
  while (llvm::is_contained(rows, n))
    ++n;
  auto [a, b] = contraction->factors;
  if (llvm::is_contained(a.ownLoops, n))
    std::swap(a, b);
  if (!llvm::is_contained(a.ownLoops, rows.back()) ||
      !llvm::is_contained(b.ownLoops, n))
    return std::nullopt;
  return Link{a, b, rows, n, k};
}

std::optional<Link> Link::matchFirst(GenericOp root, GenericOp last) {
  if (last.getNumResults() != 1)
    return std::nullopt;
  return match(root, last.getIndexingMapMatchingResult(last->getResult(0)));
}

std::optional<Link> Link::matchSecond(OpOperand &passed) {
  auto op = dyn_cast<GenericOp>(passed.getOwner());
  if (!op)
    return std::nullopt;
  std::optional<Link> link = match(op, op.getMatchingIndexingMap(&passed));
  // B must not see it, even as a parameter.
  if (!link || link->a.operand != &passed || link->b.operand == &passed ||
      llvm::is_contained(link->b.parameters, &passed))
    return std::nullopt;
  return link;
}

} // namespace tercet
