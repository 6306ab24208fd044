#include "compiler/codegen/gpu/GeneralKernel.h"

#include "compiler/codegen/gpu/Widening.h"

using namespace mlir;

namespace tercet::gpu {

SmallVector<Lanes> computeInOrder(const StageShape &shape,
                                  const LaneBuilder &lanes, Point point) {
  if (shape.parallelLoops == shape.sizes.size())
    return shape.scope.evaluate(lanes, shape.stage.root, point);
  point.resize(shape.sizes.size());
  Values initial;
  for (OpOperand &init : shape.stage.root.getDpsInitsMutable())
    initial.push_back(lanes.widen(shape.scope.read(lanes, init, point)));
  Values results = shape.reduceInOrder(lanes, point, initial);
  return {results.begin(), results.end()};
}

/// A parallel loop other than the last, along which an input is contiguous
/// although it also moves with the last.
static std::optional<unsigned> findTransposedLoop(const StageShape &shape) {
  unsigned last = shape.parallelLoops - 1;
  for (OpOperand *operand : shape.accessed) {
    AffineMap map = cast<linalg::GenericOp>(operand->getOwner())
                        .getMatchingIndexingMap(operand);
    if (map.getNumResults() < 2 || !map.isFunctionOfDim(last))
      continue;
    if (auto loop = dyn_cast<AffineDimExpr>(map.getResults().back());
        loop && loop.getPosition() < last &&
        shape.sizes[loop.getPosition()].getConstant().value_or(kWarp) >= 8)
      return loop.getPosition();
  }
  return std::nullopt;
}

/// A block takes a patch of the two loops, so that it uses whole sectors both
/// of what it reads and of what it writes.
static void emitPatches(Launcher &launcher, StageShape &shape,
                        unsigned transposed) {
  constexpr int64_t kHeight = 16, kWidth = 16;
  Builder &b = launcher.b;
  unsigned last = shape.parallelLoops - 1;
  SmallVector<Index> sizes(ArrayRef(shape.sizes).take_front(last + 1));
  sizes[transposed] = sizes[transposed].ceilDiv(kHeight);
  sizes[last] = sizes[last].ceilDiv(kWidth);
  sizes.append({Index(b, kHeight), Index(b, kWidth)});
  launcher.launchPoints("patches", sizes, [&](ArrayRef<Index> indices) {
    Index y = indices[transposed] * kHeight + indices[last + 1];
    Index x = indices[last] * kWidth + indices[last + 2];
    Point point(indices.drop_back(2));
    point[transposed] = y;
    point[last] = x;
    when(b, both(b, y < shape.sizes[transposed], x < shape.sizes[last]), [&] {
      LaneBuilder scalar(b, 1);
      shape.stage.finish(shape.scope, scalar, point,
                         computeInOrder(shape, scalar, point));
    });
  });
}

void emitPoints(Launcher &launcher, StageShape &shape) {
  Widening widening(launcher);
  if (shape.parallelLoops > 0) {
    if (std::optional<unsigned> transposed = findTransposedLoop(shape))
      return emitPatches(launcher, shape, *transposed);
    widening.add(shape, shape.parallelLoops - 1);
  }
  widening.decide();
  widening.forVersions([&](int64_t width) {
    SmallVector<Index> sizes(
        ArrayRef(shape.sizes).take_front(shape.parallelLoops));
    if (width > 1)
      sizes.back() = sizes.back() / width;
    launcher.launchPoints(
        width > 1 ? "wide" : "narrow", sizes, [&](ArrayRef<Index> indices) {
          LaneBuilder lanes(launcher.b, width);
          Point point(indices);
          if (width > 1)
            point.back() =
                lanes.count(indices.back() * width, /*isAligned=*/true);
          shape.stage.finish(shape.scope, lanes, point,
                             computeInOrder(shape, lanes, point));
        });
  });
}

void emitIrregular(Launcher &launcher, linalg::GenericOp op) {
  Builder &b = launcher.b;
  SmallVector<Index> sizes = launcher.scope.getLoopSizes(op);
  SmallVector<unsigned> divided, ordered;
  for (unsigned loop = 0; loop < sizes.size(); ++loop) {
    bool isFree = llvm::all_of(op.getDpsInitsMutable(), [&](OpOperand &init) {
      return op.getMatchingIndexingMap(&init)
          .getResultPosition(b.getAffineDimExpr(loop))
          .has_value();
    });
    (isFree ? divided : ordered).push_back(loop);
  }
  launcher.launchPoints(
      "ordered", pick(sizes, divided), [&](ArrayRef<Index> indices) {
        Point point(sizes.size());
        for (auto [loop, index] : llvm::zip(divided, indices))
          point[loop] = index;
        forLoops(
            b, point, sizes, ordered, {}, [&](const Point &at, ValueRange) {
              LaneBuilder scalar(b, 1);
              Stage{op, {}}.finish(launcher.scope, scalar, at,
                                   launcher.scope.evaluate(scalar, op, at));
              return Values();
            });
      });
}

} // namespace tercet::gpu
