#include "compiler/graph/Passes.h"
#include "compiler/ir/Combiners.h"
#include "compiler/ir/Generics.h"
#include "compiler/ir/Sizes.h"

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
constexpr int64_t kMinElements = 1 << 16;

bool isWorthSplitting(GenericOp op) {
  if (op.getNumLoops() == 0 || op.getNumParallelLoops() != 0 ||
      !isRegular(op) || findCombiners(op).size() != 1 ||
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
           (!type.hasStaticShape() || type.getNumElements() >= kMinElements);
  });
}

/// Reduces into `init`, which has a rank of 0 or 1, over one more loop whose
/// length the one input gives. `body` takes that input's element and the result
/// so far.
Value reduce(Builder &b, Value input, Value init,
             function_ref<Value(Value, Value)> body) {
  auto rank = static_cast<unsigned>(cast<ShapedType>(init.getType()).getRank());
  AffineMap loops = b.getMultiDimIdentityMap(rank + 1);
  SmallVector<IteratorType> iterators(rank, IteratorType::parallel);
  iterators.push_back(IteratorType::reduction);
  auto op = b.create<GenericOp>(
      init.getType(), input, init,
      ArrayRef{loops.getSubMap({rank}), loops.dropResult(rank)}, iterators,
      [](OpBuilder &, Location, ValueRange) {});
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(op.getBody());
  b.create<linalg::YieldOp>(
      body(op.getBody()->getArgument(0), op.getBody()->getArgument(1)));
  return op.getResult(0);
}

Value split(GenericOp op) {
  Builder b(op.getLoc(), op);
  Operation *combiner = findCombiners(op).front();
  Values flat;
  for (Value input : op.getInputs())
    flat.push_back(op.getNumLoops() == 1
                       ? input
                       : b.create<tensor::CollapseShapeOp>(
                             input, llvm::to_vector<2>(
                                        llvm::seq<int64_t>(op.getNumLoops()))));
  Index size = getSize(b, flat.front(), 0);
  Index length = size / kParts;

  auto empty = [&](Index count) -> Value {
    return b.create<tensor::EmptyOp>(count.getFoldResult(),
                                     combiner->getResult(0).getType());
  };
  auto index = [&](unsigned loop) {
    return Index(b, b.create<linalg::IndexOp>(loop).getResult());
  };
  auto addTerm = [&](Index position, Value sum) {
    IRMapping mapping;
    for (auto [argument, input] : llvm::zip(op.getRegionInputArgs(), flat))
      mapping.map(argument,
                  b.create<tensor::ExtractOp>(input, Value(position)));
    mapping.map(op.getRegionOutputArgs().front(), sum);
    for (Operation &step : op.getBody()->without_terminator())
      b.clone(step, mapping);
    return mapping.lookup(combiner->getResult(0));
  };

  Value neutral = b.create<arith::ConstantOp>(getNeutralElement(combiner));
  Value unset = empty(Index(b, kParts));
  auto start = b.create<GenericOp>(
      unset.getType(), ValueRange(), unset, b.getDimIdentityMap(),
      IteratorType::parallel, [&](OpBuilder &body, Location loc, ValueRange) {
        body.create<linalg::YieldOp>(loc, neutral);
      });
  Value parts =
      reduce(b, empty(length), start.getResult(0), [&](Value, Value sum) {
        Index first = index(0) * length;
        return addTerm(first + index(1), sum);
      });
  // The terms that are left over go first, as each would round a large sum.
  Value leftOver = reduce(b, empty(size % kParts), op.getOutputs().front(),
                          [&](Value, Value sum) {
                            return addTerm(index(0) + length * kParts, sum);
                          });
  return reduce(b, parts, leftOver, [&](Value part, Value sum) {
    Operation *clone = b.clone(*combiner);
    clone->setOperands({sum, part});
    return clone->getResult(0);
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
