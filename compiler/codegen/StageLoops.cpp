#include "compiler/codegen/StageLoops.h"

#include "compiler/codegen/LongSums.h"
#include "compiler/ir/Combiners.h"
#include "compiler/ir/Generics.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using linalg::GenericOp;

namespace tercet {

StageLoops::StageLoops(KernelScope &scope, Stage stage, unsigned rowRank,
                       int64_t width)
    : StageShape(scope, stage, rowRank), width(width) {
  chooseVectorLoop();
}

void StageLoops::chooseVectorLoop() {
  if (width == 1 || !isVectorizable())
    return;
  if (parallelLoops > rowRank)
    vectorLoop = parallelLoops - 1;
  if (!combiners.empty())
    for (unsigned loop = parallelLoops; loop < sizes.size(); ++loop) {
      bool fillsVector = sizes[loop].getConstant().value_or(width) >= width;
      if (fillsVector && !meetsAllPairs(loop) &&
          (!vectorLoop ||
           countGathers(loop, width) <= countGathers(*vectorLoop, width)))
        vectorLoop = loop;
    }
  // A reduction needs several accumulators to hide the latency of its combiner.
  unroll = parallelLoops < sizes.size() ? 4 : 2;
}

bool StageLoops::meetsAllPairs(unsigned reduced) const {
  if (getParallelVectorLoop() != parallelLoops - 1 ||
      countGathers(parallelLoops - 1, width) != 0)
    return false;
  Index size = sizes[parallelLoops - 1];
  bool isLong = size.getConstant()
                    ? *size.getConstant() >= width
                    : size.getFoldResult() == sizes[reduced].getFoldResult();
  return isLong && stage.root.getBody()->getOps<tensor::ExtractOp>().empty() &&
         llvm::none_of(stage.root.getIndexingMapsArray(), [&](AffineMap map) {
           return map.isFunctionOfDim(reduced) &&
                  map.isFunctionOfDim(parallelLoops - 1);
         });
}

std::optional<unsigned> StageLoops::getParallelVectorLoop() const {
  return vectorLoop && *vectorLoop < parallelLoops ? vectorLoop : std::nullopt;
}

bool StageLoops::absorb(GenericOp producer) {
  if (parallelLoops != rowRank || sizes.size() != rowRank + 1 ||
      vectorLoop != rowRank || !isElementwise(producer) ||
      producer.getNumLoops() != sizes.size() ||
      !KernelScope::isVectorizable(producer))
    return false;
  for (OpOperand *input : stage.root.getDpsInputOperands())
    if (input->get().getDefiningOp() == producer) {
      if (!stage.root.getMatchingIndexingMap(input).isIdentity()) {
        absorbed = nullptr;
        break;
      }
      absorbed = producer;
    }
  return absorbed;
}

Index StageLoops::getWorkPerPoint() {
  constexpr int64_t kAccessCost = 4;
  constexpr int64_t kFunctionCost = 16;
  constexpr int64_t kScalarFactor = 8;
  int64_t cost = kAccessCost * static_cast<int64_t>(accessed.size());
  for (GenericOp op : stage.getOps())
    op.getBody()->walk([&](Operation *step) {
      cost += isa<math::MathDialect>(step->getDialect()) ? kFunctionCost : 1;
    });
  return product(b, ArrayRef(sizes).drop_front(parallelLoops)).max(1) *
         (vectorLoop ? cost : cost * kScalarFactor);
}

/// Each lane reduces its own terms, and the lanes are folded together at the
/// end.
Values StageLoops::reduceInLanes(SmallVector<Lanes> &point,
                                 ValueRange initial) {
  unsigned loop = vectorLoop.value_or(0);
  VectorLoop vectors{Index(b, 0), sizes[loop], sizes[loop],
                     width,       unroll,      /*isAligned=*/true};
  auto step = [&](const LaneBuilder &lanes, Lanes index, ValueRange before) {
    point[loop] = index;
    if (absorbed)
      Stage{absorbed, {}}.finish(scope, lanes, point,
                                 scope.evaluate(lanes, absorbed, point));
    Values after = accumulate(lanes, point, before);
    if (lanes.mask)
      for (auto [next, previous] : llvm::zip(after, before))
        next = b.create<arith::SelectOp>(lanes.mask, next, previous);
    return after;
  };
  auto combine = [&](Operation *combiner, int64_t lanes, Value x, Value y) {
    return LaneBuilder(b, lanes).apply(combiner, {x, y})[0].value;
  };
  auto foldTo = [&](Values &partial, int64_t from, int64_t to) {
    for (int64_t half = from / 2; half >= to; half /= 2)
      for (auto [value, combiner] : llvm::zip(partial, combiners)) {
        Value low = b.create<vector::ExtractStridedSliceOp>(value, 0, half, 1);
        Value high =
            b.create<vector::ExtractStridedSliceOp>(value, half, half, 1);
        value = combine(combiner, half, low, high);
      }
  };

  // The other reduction loops run around the vector loop.
  SmallVector<unsigned> others;
  SmallVector<TermLoop> nest;
  for (unsigned other = parallelLoops; other < sizes.size(); ++other)
    if (other != loop) {
      others.push_back(other);
      nest.push_back({Index(b, 0), sizes[other], Index(b, 1)});
    }
  auto moveTo = [&](ArrayRef<Index> indices) {
    for (auto [other, index] : llvm::zip(others, indices))
      point[other] = index;
  };

  int64_t start = vectors.hasWidePart() ? getStep() : width;
  Values partial;
  for (Operation *combiner : combiners)
    partial.push_back(LaneBuilder(b, start).widen(
        Lanes(b.create<arith::ConstantOp>(getNeutralElement(combiner)))));
  if (vectors.hasWidePart()) {
    SmallVector<TermLoop> wide = nest;
    wide.push_back({Index(b, 0), sizes[loop] - sizes[loop] % getStep(),
                    Index(b, getStep())});
    partial = forTerms(
        b, wide, combiners, chunk, partial,
        [&](ArrayRef<Index> indices, ValueRange values) {
          moveTo(indices);
          LaneBuilder lanes(b, getStep());
          return step(lanes, lanes.count(indices.back(), /*isAligned=*/true),
                      values);
        });
  }
  foldTo(partial, start, width);
  if (vectors.hasRest())
    partial = forTerms(b, nest, combiners, chunk / unroll, partial,
                       [&](ArrayRef<Index> indices, ValueRange values) {
                         moveTo(indices);
                         return vectors.emitRest(b, values, step);
                       });
  foldTo(partial, width, 2);
  for (auto [value, first, combiner] : llvm::zip(partial, initial, combiners)) {
    Value low = b.create<vector::ExtractOp>(value, 0);
    Value high = b.create<vector::ExtractOp>(value, 1);
    value = combine(combiner, 1, first, combine(combiner, 1, low, high));
  }
  return partial;
}

/// Computes and stores the results at one point of the parallel loops.
SmallVector<Lanes> StageLoops::compute(const LaneBuilder &lanes,
                                       SmallVector<Lanes> point) {
  SmallVector<Lanes> results;
  if (parallelLoops == sizes.size()) {
    results = scope.evaluate(lanes, stage.root, point);
  } else {
    point.resize(sizes.size());
    Values initial;
    for (OpOperand &init : stage.root.getDpsInitsMutable())
      initial.push_back(lanes.widen(scope.read(lanes, init, point)));
    llvm::append_range(results, vectorLoop >= parallelLoops
                                    ? reduceInLanes(point, initial)
                                    : reduceInOrder(lanes, point, initial));
  }
  stage.finish(scope, lanes, point, results);
  return results;
}

void StageLoops::emitPart(ArrayRef<Index> indices, Index begin, Index end) {
  SmallVector<Lanes> point(indices.begin(), indices.end());
  std::optional<unsigned> loop = getParallelVectorLoop();
  if (!loop) {
    compute(LaneBuilder(b, 1), point);
    return;
  }
  VectorLoop{begin, end, sizes[*loop], width, unroll, /*isAligned=*/true}.emit(
      b, [&](const LaneBuilder &lanes, Lanes index) {
        point[*loop] = index;
        compute(lanes, point);
      });
}

Values StageLoops::emitRow(ArrayRef<Index> row) {
  if (rowRank == parallelLoops)
    return llvm::map_to_vector(
        compute(LaneBuilder(b, 1), {row.begin(), row.end()}),
        [](Lanes result) { return result.value; });
  SmallVector<Index> point(row);
  point.emplace_back(b, 0);
  if (row.size() == parallelLoops)
    emitPart(row, point.back(), point.back());
  else if (row.size() == getParallelVectorLoop())
    emitPart(point, point.back(), sizes[row.size()]);
  else
    forRange(b, 0, sizes[row.size()], 1, [&](Index i) {
      point.back() = i;
      emitRow(point);
    });
  return {};
}

static void emitInOrder(KernelScope &scope, GenericOp op, ArrayRef<Index> sizes,
                        SmallVector<Lanes> point) {
  if (point.size() == sizes.size()) {
    LaneBuilder scalar(scope.b, 1);
    Stage{op, {}}.finish(scope, scalar, point,
                         scope.evaluate(scalar, op, point));
    return;
  }
  forRange(scope.b, 0, sizes[point.size()], 1, [&](Index i) {
    point.emplace_back(i);
    emitInOrder(scope, op, sizes, point);
  });
}

void emitInOrder(KernelScope &scope, GenericOp op) {
  emitInOrder(scope, op, scope.getLoopSizes(op), {});
}

} // namespace tercet
