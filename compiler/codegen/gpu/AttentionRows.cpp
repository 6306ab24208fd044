#include "compiler/codegen/gpu/AttentionRows.h"

#include "compiler/codegen/gpu/AttentionKernel.h"

using namespace mlir;
using linalg::GenericOp;

namespace tercet::gpu {

static bool dependsOn(const Contraction::Factor &factor, unsigned loop) {
  auto uses = [&](OpOperand *input) {
    return cast<GenericOp>(input->getOwner())
        .getMatchingIndexingMap(input)
        .isFunctionOfDim(loop);
  };
  return uses(factor.operand) || llvm::any_of(factor.parameters, uses);
}

AttentionRows::AttentionRows(Launcher &launcher, const Attention &attention)
    : first(describe(launcher, attention.scores, attention.scoreProduct)),
      second(describe(launcher, attention.output, attention.outputProduct)),
      attention(attention) {
  for (auto [position, loop] : llvm::enumerate(attention.scoreProduct.rows)) {
    sizes.push_back(first.shape.sizes[loop]);
    bool isShared =
        !dependsOn(first.sides[1], loop) &&
        !dependsOn(second.sides[1], attention.outputProduct.rows[position]);
    (isShared ? sharing : apart).push_back(position);
  }
  // With the query outermost, neighbouring rows have much the same mask.
  if (!sharing.empty())
    std::rotate(sharing.begin(), sharing.end() - 1, sharing.end());
}

int64_t AttentionRows::countKnownRows() const {
  int64_t rows = 1;
  for (Index size : pick(sizes, sharing))
    rows *= std::max<int64_t>(size.getConstant().value_or(1), 1);
  return rows;
}

Point AttentionRows::locate(Index matrix, Index row) const {
  Point indices = moveTo(Point(sizes.size(), Index(first.shape.b, 0)), sizes,
                         apart, matrix);
  return moveTo(indices, sizes, sharing, row.min(countRows() - 1));
}

Point AttentionRows::getPoint(const Matmul &product, Index matrix,
                              Index row) const {
  Point point(product.shape.sizes.size(), Index(first.shape.b, 0));
  const AttentionProduct &loops =
      &product == &first ? attention.scoreProduct : attention.outputProduct;
  for (auto [loop, index] : llvm::zip(loops.rows, locate(matrix, row)))
    point[loop] = index;
  return point;
}

Value AttentionRows::getScore(const Point &point, Value sum) const {
  Builder &b = first.shape.b;
  Value score = first.getResult(LaneBuilder(b, 1), point, sum);
  return score.getType().isF32()
             ? score
             : b.create<arith::ExtFOp>(b.getF32Type(), score);
}

} // namespace tercet::gpu
