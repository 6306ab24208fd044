#include "compiler/codegen/gpu/Matmul.h"

#include "compiler/ir/Kernel.h"

using namespace mlir;

namespace tercet::gpu {

/// The last dimension that `loop` indexes, or -1.
static int64_t findPosition(AffineMap map, unsigned loop) {
  int64_t position = static_cast<int64_t>(map.getNumResults()) - 1;
  while (position >= 0 && !map.getResult(position).isFunctionOfDim(loop))
    --position;
  return position;
}

static void sortAsStored(SmallVector<unsigned> &loops, AffineMap map) {
  llvm::stable_sort(loops, [&](unsigned x, unsigned y) {
    return findPosition(map, x) < findPosition(map, y);
  });
}

std::optional<Matmul> Matmul::match(Launcher &launcher) {
  if (!launcher.options.isEnabled(kTiledContraction) || launcher.part.rowRank)
    return std::nullopt;
  Stage stage = launcher.part.stages[0];
  std::optional<Contraction> contraction = matchContraction(stage.root);
  if (!contraction)
    return std::nullopt;
  Matmul matmul{StageShape(launcher.scope, stage, stage.root.getNumLoops()),
                contraction->factors};
  matmul.sum = getElementTypeOrSelf(stage.root.getResult(0));
  matmul.addition =
      stage.root.getBody()->getTerminator()->getOperand(0).getDefiningOp();
  matmul.batch = llvm::to_vector(llvm::seq(matmul.shape.parallelLoops));
  for (Factor &side : matmul.sides) {
    sortAsStored(side.ownLoops, side.getIndexingMap());
    for (unsigned loop : side.ownLoops)
      llvm::erase(matmul.batch, loop);
  }
  stage.root.getReductionDims(matmul.k);
  sortAsStored(
      matmul.k,
      matmul.sides[matmul.isWeight(matmul.sides[0].operand)].getIndexingMap());
  return matmul;
}

Point Matmul::getOrigin(Index matrix) const {
  return moveTo(Point(shape.sizes.size(), Index(shape.b, 0)), batch, matrix);
}

bool Matmul::isContiguous(OpOperand *operand, ArrayRef<unsigned> loops) const {
  AffineMap map = shape.stage.root.getMatchingIndexingMap(operand);
  if (loops.empty() || map.getNumResults() == 0 ||
      map.dropResult(map.getNumResults() - 1).isFunctionOfDim(loops.back()))
    return false;
  auto steps = getCoefficients(map.getResults().back(), map.getNumDims());
  return steps && (*steps)[loops.back()] == 1;
}

int Matmul::getContiguousSide() const {
  linalg::GenericOp last = shape.stage.getLast();
  AffineMap stored = last.getIndexingMapMatchingResult(last->getResult(0));
  auto getPosition = [&](const Factor &side) {
    return side.ownLoops.empty() ? -1
                                 : findPosition(stored, side.ownLoops.back());
  };
  return getPosition(sides[1]) > getPosition(sides[0]);
}

bool Matmul::isWeight(OpOperand *operand) const {
  auto argument = dyn_cast<BlockArgument>(operand->get());
  return argument && cast<func::FuncOp>(argument.getOwner()->getParentOp())
                         .getArgAttr(argument.getArgNumber(), kWeightAttr);
}

Value Matmul::evaluate(const LaneBuilder &lanes, Value value,
                       const Point &point) const {
  KernelScope::Arguments known;
  return lanes.widen(shape.scope.evaluate(lanes, value, point, known));
}

Value Matmul::add(const LaneBuilder &lanes, Value x, Value y) const {
  return lanes.apply(addition, {x, y})[0].value;
}

Value Matmul::addStart(const LaneBuilder &lanes, const Point &point,
                       Value sums) const {
  linalg::GenericOp root = shape.stage.root;
  OpOperand &init = *root.getDpsInitOperand(0);
  if (Value fill = getFillValue(init.get());
      fill &&
      (matchPattern(fill, m_PosZeroFloat()) || matchPattern(fill, m_Zero())))
    return sums;
  Value start = lanes.widen(shape.scope.read(lanes, init, point));
  // Adding an empty sum would turn -0 into +0.
  return shape.b.createOrFold<arith::SelectOp>(count(k).equals(0), start,
                                               add(lanes, start, sums));
}

void Matmul::finish(const LaneBuilder &lanes, const Point &point,
                    Value sums) const {
  shape.stage.finish(shape.scope, lanes, point,
                     Lanes(addStart(lanes, point, sums)));
}

} // namespace tercet::gpu
