#include "compiler/graph/Passes.h"
#include "compiler/ir/Combiners.h"
#include "compiler/ir/Generics.h"
#include "compiler/ir/Sizes.h"
#include "compiler/ir/Threshold.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using linalg::GenericOp;
using utils::IteratorType;

namespace tercet {
#define GEN_PASS_DEF_SPLITREDUCTIONS
#include "compiler/graph/Passes.h.inc"

namespace {

constexpr int64_t kParts = 32;
/// Fewer would not be worth a second thread.
constexpr Threshold kMinElements{"split reduction", 1 << 16, 2};

/// Shorter rows would spend their time on folding vectors.
constexpr Threshold kMinRow{"split reduction's row", 64, 2};

/// Elementwise work on the same tensor can join the reduction in one kernel,
/// which is best for a short vector.
bool normalizes(GenericOp op) {
  return llvm::any_of(op.getInputs(), [](Value input) {
    return llvm::any_of(input.getUsers(), [](Operation *user) {
      return isa<GenericOp>(user) && isElementwise(cast<GenericOp>(user));
    });
  });
}

bool hasLongRows(GenericOp op) {
  int64_t length = op.getStaticLoopRanges().back();
  return op.getNumLoops() > 1 && !ShapedType::isDynamic(length) &&
         length >= kMinRow.get(op.getContext());
}

bool isWorthSplitting(GenericOp op) {
  if (op.getNumLoops() == 0 || op.getNumParallelLoops() != 0 ||
      !isRegular(op) || findCombiners(op).empty() ||
      !op.getBody()->getOps<linalg::IndexOp>().empty() ||
      llvm::any_of(*op.getBody(),
                   [](Operation &step) { return step.getNumRegions() != 0; }))
    return false;
  return llvm::all_of(op.getDpsInputOperands(), [&](OpOperand *input) {
    auto type = dyn_cast<RankedTensorType>(input->get().getType());
    return type && op.getMatchingIndexingMap(input).isIdentity() &&
           (!type.hasStaticShape() ||
            type.getNumElements() >= kMinElements.get(op.getContext()));
  });
}

/// Reduces into `inits`, which have a rank of 0 or 1, over one more loop whose
/// length the inputs give. `body` takes their elements and the results so far.
Values reduce(Builder &b, ValueRange inputs, ValueRange inits,
              function_ref<Values(ValueRange, ValueRange)> body) {
  auto rank =
      static_cast<unsigned>(cast<ShapedType>(inits[0].getType()).getRank());
  AffineMap loops = b.getMultiDimIdentityMap(rank + 1);
  SmallVector<AffineMap> maps(inputs.size(), loops.getSubMap({rank}));
  maps.append(inits.size(), loops.dropResult(rank));
  SmallVector<IteratorType> iterators(rank, IteratorType::parallel);
  iterators.push_back(IteratorType::reduction);
  auto op =
      b.create<GenericOp>(inits.getTypes(), inputs, inits, maps, iterators,
                          [](OpBuilder &, Location, ValueRange) {});
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(op.getBody());
  b.create<linalg::YieldOp>(
      body(op.getRegionInputArgs(), op.getRegionOutputArgs()));
  return op.getResults();
}

/// A partial result for each part, with no term in it yet.
Values startParts(Builder &b, ArrayRef<Operation *> combiners,
                  ArrayRef<OpFoldResult> shape) {
  Values starts;
  for (Operation *combiner : combiners) {
    Value neutral = b.create<arith::ConstantOp>(getNeutralElement(combiner));
    Value unset = b.create<tensor::EmptyOp>(shape, neutral.getType());
    auto start = b.create<GenericOp>(
        unset.getType(), ValueRange(), unset,
        b.getMultiDimIdentityMap(shape.size()),
        SmallVector<IteratorType>(shape.size(), IteratorType::parallel),
        [&](OpBuilder &body, Location loc, ValueRange) {
          body.create<linalg::YieldOp>(loc, neutral);
        });
    starts.push_back(start.getResult(0));
  }
  return starts;
}

Values combineParts(Builder &b, ArrayRef<Operation *> combiners,
                    ValueRange parts, ValueRange inits) {
  auto rank =
      static_cast<unsigned>(cast<ShapedType>(parts[0].getType()).getRank());
  SmallVector<AffineMap> maps(parts.size(), b.getMultiDimIdentityMap(rank));
  maps.append(inits.size(), AffineMap::get(rank, 0, b.getContext()));
  auto body = [&](OpBuilder &inner, Location loc, ValueRange arguments) {
    Values results;
    for (auto [index, combiner] : llvm::enumerate(combiners)) {
      Operation *clone = inner.clone(*combiner);
      clone->setOperands({arguments[parts.size() + index], arguments[index]});
      results.push_back(clone->getResult(0));
    }
    inner.create<linalg::YieldOp>(loc, results);
  };
  return b
      .create<GenericOp>(
          inits.getTypes(), parts, inits, maps,
          SmallVector<IteratorType>(rank, IteratorType::reduction), body)
      .getResults();
}

/// Each row is a part, and may be reduced in the kernel that makes it.
Values splitIntoRows(GenericOp op) {
  Builder b(op.getLoc(), op);
  SmallVector<Operation *> combiners = findCombiners(op);
  unsigned rank = op.getNumLoops() - 1;
  SmallVector<OpFoldResult> shape;
  for (unsigned axis = 0; axis < rank; ++axis)
    shape.push_back(getSize(b, op.getInputs()[0], axis).getFoldResult());
  Values starts = startParts(b, combiners, shape);
  AffineMap loops = b.getMultiDimIdentityMap(rank + 1);
  SmallVector<AffineMap> maps(op.getNumDpsInputs(), loops);
  maps.append(starts.size(), loops.dropResult(rank));
  SmallVector<IteratorType> iterators(rank, IteratorType::parallel);
  iterators.push_back(IteratorType::reduction);
  auto rows = b.create<GenericOp>(ValueRange(starts).getTypes(), op.getInputs(),
                                  starts, maps, iterators);
  IRMapping mapping;
  op.getRegion().cloneInto(&rows.getRegion(), mapping);
  return combineParts(b, combiners, rows.getResults(), op.getOutputs());
}

Values split(GenericOp op) {
  Builder b(op.getLoc(), op);
  SmallVector<Operation *> combiners = findCombiners(op);
  Values flat;
  for (Value input : op.getInputs())
    flat.push_back(op.getNumLoops() == 1
                       ? input
                       : b.create<tensor::CollapseShapeOp>(
                             input, llvm::to_vector<2>(
                                        llvm::seq<int64_t>(op.getNumLoops()))));
  Index size = getSize(b, flat.front(), 0);
  Index length = size / kParts;

  // An input with no contents, which gives a loop its length.
  auto loopOver = [&](Index count) -> Value {
    return b.create<tensor::EmptyOp>(count.getFoldResult(),
                                     combiners[0]->getResult(0).getType());
  };
  auto index = [&](unsigned loop) {
    return Index(b, b.create<linalg::IndexOp>(loop).getResult());
  };
  auto addTerm = [&](Index position, ValueRange sums) {
    IRMapping mapping;
    for (auto [argument, input] : llvm::zip(op.getRegionInputArgs(), flat))
      mapping.map(argument,
                  b.create<tensor::ExtractOp>(input, Value(position)));
    mapping.map(op.getRegionOutputArgs(), sums);
    for (Operation &step : op.getBody()->without_terminator())
      b.clone(step, mapping);
    Values results;
    for (Operation *combiner : combiners)
      results.push_back(mapping.lookup(combiner->getResult(0)));
    return results;
  };

  Values starts =
      startParts(b, combiners, OpFoldResult(b.getIndexAttr(kParts)));
  Values parts =
      reduce(b, loopOver(length), starts, [&](ValueRange, ValueRange sums) {
        Index first = index(0) * length;
        return addTerm(first + index(1), sums);
      });
  // The terms that are left over go first, as each would round a large sum.
  Values leftOver = reduce(b, loopOver(size % kParts), op.getOutputs(),
                           [&](ValueRange, ValueRange sums) {
                             return addTerm(index(0) + length * kParts, sums);
                           });
  return combineParts(b, combiners, parts, leftOver);
}

struct SplitReductions : impl::SplitReductionsBase<SplitReductions> {
  void runOnOperation() override {
    getOperation().walk([](GenericOp op) {
      if (!isWorthSplitting(op))
        return;
      if (!normalizes(op))
        IRRewriter(op).replaceOp(op, split(op));
      else if (hasLongRows(op))
        IRRewriter(op).replaceOp(op, splitIntoRows(op));
    });
  }
};

} // namespace
} // namespace tercet
