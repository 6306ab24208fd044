#include "compiler/codegen/Stage.h"

#include "compiler/codegen/LongSums.h"
#include "compiler/ir/Combiners.h"
#include "compiler/ir/Generics.h"

using namespace mlir;
using linalg::GenericOp;

namespace tercet {

SmallVector<GenericOp, 2> Stage::getOps() const {
  if (epilogue)
    return {root, epilogue};
  return {root};
}

void Stage::finish(KernelScope &scope, const LaneBuilder &lanes,
                   ArrayRef<Lanes> point, ArrayRef<Lanes> results) {
  SmallVector<Lanes> stored(results);
  if (epilogue) {
    Value argument = epilogue.getMatchingBlockArgument(&*root->use_begin());
    stored = scope.evaluate(lanes, epilogue, point, {{argument, results[0]}});
  }
  for (auto [result, element] : llvm::zip(getLast()->getResults(), stored))
    if (scope.getView(result).memref)
      scope.write(lanes, result, point, element);
}

static AffineMap getMap(OpOperand *operand) {
  return cast<GenericOp>(operand->getOwner()).getMatchingIndexingMap(operand);
}

static bool uses(AffineMap map, unsigned loop) {
  return loop < map.getNumDims() && map.isFunctionOfDim(loop);
}

/// The window of a depthwise convolution fits in one.
static constexpr int64_t kWindowChunk = 64;

StageShape::StageShape(KernelScope &scope, Stage stage, unsigned rowRank)
    : scope(scope), b(scope.b), stage(stage), rowRank(rowRank),
      parallelLoops(stage.root.getNumParallelLoops()),
      sizes(scope.getLoopSizes(stage.root)),
      combiners(findCombiners(stage.root)),
      chunk(stage.isContraction ? kWindowChunk : kReductionChunk) {
  for (GenericOp op : stage.getOps())
    for (OpOperand &operand : op->getOpOperands())
      if (op.isDpsInit(&operand) || op.payloadUsesValueFromOperand(&operand))
        accessed.push_back(&operand);
  mergeLoops();
}

/// Addresses are linear in the indices, so where two loops index neighbouring
/// dimensions everywhere, the inner one can run on through the outer.
void StageShape::mergeLoops() {
  for (GenericOp op : stage.getOps())
    if (op.getBody()
            ->walk([](linalg::IndexOp) { return WalkResult::interrupt(); })
            .wasInterrupted() ||
        !scope.getView(op->getResult(0)).isDense)
      return;
  for (unsigned inner = rowRank + 1; inner < sizes.size(); ++inner) {
    auto walksAsOne = [&](OpOperand *operand) {
      AffineMap map = getMap(operand);
      if (!uses(map, inner - 1) && !uses(map, inner))
        return true;
      auto position = [&](unsigned loop) -> std::optional<unsigned> {
        if (llvm::count_if(map.getResults(), [&](AffineExpr expr) {
              return expr.isFunctionOfDim(loop);
            }) != 1)
          return std::nullopt;
        return map.getResultPosition(b.getAffineDimExpr(loop));
      };
      std::optional<unsigned> outer = position(inner - 1);
      return outer && position(inner) == *outer + 1;
    };
    if (inner != parallelLoops && llvm::all_of(accessed, walksAsOne)) {
      sizes[inner] = sizes[inner - 1] * sizes[inner];
      sizes[inner - 1] = Index(b, 1);
    }
  }
}

bool StageShape::isVectorizable() const {
  return llvm::all_of(stage.getOps(), KernelScope::isVectorizable);
}

int64_t StageShape::countGathers(unsigned loop, int64_t width) const {
  return llvm::count_if(accessed, [&](OpOperand *operand) {
    AffineMap map = getMap(operand);
    if (!uses(map, loop))
      return false;
    // A vector reads one element of a block-wise operand.
    if (llvm::all_of(map.getResults(), [&](AffineExpr expr) {
          return getBlockSize(expr, loop) % width == 0;
        }))
      return false;
    auto steps = getCoefficients(map.getResults().back(), map.getNumDims());
    return !steps || (*steps)[loop] != 1;
  });
}

Values StageShape::accumulate(const LaneBuilder &lanes, ArrayRef<Lanes> point,
                              ValueRange accumulators) const {
  DenseMap<Value, Lanes> given;
  for (auto [argument, value] :
       llvm::zip(stage.root.getRegionOutputArgs(), accumulators))
    given[argument] = value;
  return llvm::map_to_vector(scope.evaluate(lanes, stage.root, point, given),
                             [&](Lanes next) { return lanes.widen(next); });
}

Values StageShape::reduceInOrder(const LaneBuilder &lanes,
                                 SmallVector<Lanes> point,
                                 ValueRange initial) const {
  SmallVector<TermLoop> loops;
  for (Index size : ArrayRef(sizes).drop_front(parallelLoops))
    loops.push_back({Index(b, 0), size, Index(b, 1)});
  return forTerms(b, loops, combiners, chunk, initial,
                  [&](ArrayRef<Index> indices, ValueRange values) {
                    point.resize(parallelLoops);
                    llvm::append_range(point, indices);
                    return accumulate(lanes, point, values);
                  });
}

} // namespace tercet
