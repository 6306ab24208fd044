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

bool isWorthSplitting(GenericOp op) {
  if (op.getNumLoops() == 0 || op.getNumParallelLoops() != 0 ||
      !isRegular(op) || findCombiners(op).empty() ||
      !op.getBody()->getOps<linalg::IndexOp>().empty() ||
      llvm::any_of(*op.getBody(),
                   [](Operation &step) { return step.getNumRegions() != 0; }))
    return false;
  return llvm::all_of(op.getDpsInputOperands(), [&](OpOperand *input) {
    auto type = dyn_cast<RankedTensorType>(input->get().getType());
    // Elementwise work on the same tensor joins the reduction in one kernel.
    bool isNormalized =
        llvm::any_of(input->get().getUsers(), [](Operation *user) {
          return isa<GenericOp>(user) && isElementwise(cast<GenericOp>(user));
        });
    return type && op.getMatchingIndexingMap(input).isIdentity() &&
           !isNormalized &&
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
Value startParts(Builder &b, Operation *combiner) {
  Value neutral = b.create<arith::ConstantOp>(getNeutralElement(combiner));
  Value unset = b.create<tensor::EmptyOp>(ArrayRef(kParts), neutral.getType());
  auto start = b.create<GenericOp>(
      unset.getType(), ValueRange(), unset, b.getDimIdentityMap(),
      IteratorType::parallel, [&](OpBuilder &body, Location loc, ValueRange) {
        body.create<linalg::YieldOp>(loc, neutral);
      });
  return start.getResult(0);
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

  Values starts;
  for (Operation *combiner : combiners)
    starts.push_back(startParts(b, combiner));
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
  return reduce(b, parts, leftOver, [&](ValueRange terms, ValueRange sums) {
    Values results;
    for (auto [combiner, term, sum] : llvm::zip_equal(combiners, terms, sums)) {
      Operation *clone = b.clone(*combiner);
      clone->setOperands({sum, term});
      results.push_back(clone->getResult(0));
    }
    return results;
  });
}

struct SplitReductions : impl::SplitReductionsBase<SplitReductions> {
  void runOnOperation() override {
    getOperation().walk([](GenericOp op) {
      if (isWorthSplitting(op))
        IRRewriter(op).replaceOp(op, split(op));
    });
  }
};

} // namespace
} // namespace tercet
