#include "compiler/codegen/gpu/Matmul.h"

#include "compiler/codegen/KernelInterface.h"

using namespace mlir;

namespace tercet::gpu {

Matmul::Matmul(Launcher &launcher, const Fusion &fusion)
    : shape(launcher.scope, fusion.stages[0],
            linalg::GenericOp(fusion.stages[0].root).getNumLoops()),
      sides(fusion.contraction->factors), batch(fusion.contraction->batch),
      k(fusion.contraction->depth), sum(fusion.contraction->getSumType()),
      addition(fusion.contraction->addition),
      groups(fusion.contraction->groups) {
  if (groups && groups->side == 0)
    std::swap(sides[0], sides[1]);
  for (Factor &side : sides)
    sortAsStored(side.ownLoops, side.getIndexingMap());
  sortAsStored(k, sides[isWeight(sides[0].operand->get())].getIndexingMap());
  choosers = sides[0].ownLoops;
}

SmallVector<unsigned> Matmul::listMatrixLoops() const {
  SmallVector<unsigned> loops = batch;
  if (groups)
    loops.push_back(groups->loop);
  return loops;
}

Point Matmul::getOrigin(Index matrix) const {
  return moveTo(Point(shape.sizes.size(), Index(shape.b, 0)), batch, matrix);
}

Index Matmul::getChoice(const Point &origin, Index line) const {
  return {shape.b, evaluate(LaneBuilder(shape.b, 1), groups.value().chosen,
                            moveTo(origin, choosers, line))};
}

bool Matmul::maySuitTensorCores() const {
  return llvm::none_of(sides, [&](const Factor &side) {
    return static_cast<bool>(shape.scope.getProducer(side.operand->get()));
  });
}

bool Matmul::isContiguous(OpOperand *operand, ArrayRef<unsigned> loops) const {
  AffineMap map = shape.stage.root.getMatchingIndexingMap(operand);
  if (loops.empty() || map.getNumResults() == 0 ||
      map.dropResult(map.getNumResults() - 1).isFunctionOfDim(loops.back()))
    return false;
  auto steps = getCoefficients(map.getResults().back(), map.getNumDims());
  return steps && (*steps)[loops.back()] == 1;
}

bool Matmul::keepsScaleFor(const Factor &factor, int64_t span) const {
  return sum.isF32() && !k.empty() &&
         factor.getBlockSize(k.back()) % span == 0 &&
         (k.size() == 1 || shape.sizes[k.back()].isMultipleOf(span));
}

int Matmul::getContiguousSide() const {
  AffineMap stored = shape.stage.getResultMap();
  auto getPosition = [&](const Factor &side) {
    return side.ownLoops.empty() ? -1
                                 : findPosition(stored, side.ownLoops.back());
  };
  return getPosition(sides[1]) > getPosition(sides[0]);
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

Value Matmul::getResult(const LaneBuilder &lanes, const Point &point,
                        Value sums) const {
  Stage stage = shape.stage;
  sums = addStart(lanes, point, sums);
  if (!stage.epilogue)
    return sums;
  KernelScope::Arguments given;
  for (OpOperand &use : stage.root->getUses())
    given[stage.epilogue.getMatchingBlockArgument(&use)] = sums;
  return lanes.widen(
      shape.scope.evaluate(lanes, stage.epilogue, point, given)[0]);
}

void Matmul::finish(const LaneBuilder &lanes, const Point &point,
                    Value sums) const {
  shape.stage.finish(shape.scope, lanes, point,
                     Lanes(addStart(lanes, point, sums)));
}

} // namespace tercet::gpu
