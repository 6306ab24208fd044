#include "compiler/graph/Passes.h"
#include "compiler/ir/Generics.h"
#include "compiler/ir/Placement.h"
#include "compiler/ir/Sizes.h"

#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tercet {
#define GEN_PASS_DEF_LOWERTOGENERICS
#include "compiler/graph/Passes.h.inc"

namespace {

using ElementAt = function_ref<Value(ArrayRef<Index>)>;

/// Fills `empty` with what `element` builds for each index.
Value generate(Builder &b, Value empty, ElementAt element) {
  int64_t rank = cast<ShapedType>(empty.getType()).getRank();
  auto op = b.create<linalg::GenericOp>(
      empty.getType(), ValueRange(), empty, b.getMultiDimIdentityMap(rank),
      SmallVector<utils::IteratorType>(rank, utils::IteratorType::parallel),
      [](OpBuilder &, Location, ValueRange) {});
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(op.getBody());
  SmallVector<Index> indices;
  for (int64_t loop = 0; loop < rank; ++loop)
    indices.emplace_back(b, b.create<linalg::IndexOp>(loop).getResult());
  b.create<linalg::YieldOp>(element(indices));
  return op.getResult(0);
}

Value emptyLike(Builder &b, Value tensor) {
  return createEmpty(b, cast<RankedTensorType>(tensor.getType()),
                     getSizes(b, tensor));
}

Value fillLike(Builder &b, Value tensor, Value scalar) {
  return generate(b, emptyLike(b, tensor), [&](auto) { return scalar; });
}

Value evaluate(Builder &b, Region &region, ArrayRef<Index> indices) {
  IRMapping mapping;
  mapping.map(region.getArguments(), Values(indices.begin(), indices.end()));
  for (Operation &op : region.front().without_terminator())
    b.clone(op, mapping);
  return mapping.lookupOrDefault(region.front().getTerminator()->getOperand(0));
}

Value lower(Builder &b, tensor::SplatOp op) {
  return fillLike(b, op, op.getInput());
}

Value lower(Builder &b, tensor::GenerateOp op) {
  return generate(b, emptyLike(b, op), [&](ArrayRef<Index> indices) {
    return evaluate(b, op.getBody(), indices);
  });
}

Value lower(Builder &b, tensor::FromElementsOp op) {
  if (op.getElements().empty())
    return emptyLike(b, op);
  return generate(b, emptyLike(b, op), [&](ArrayRef<Index> indices) {
    Index flat(b, 0);
    for (auto [index, size] : llvm::zip(indices, op.getType().getShape()))
      flat = flat * size + index;
    Value chosen = op.getElements().front();
    for (auto [position, element] : llvm::enumerate(op.getElements()))
      chosen = b.createOrFold<arith::SelectOp>(
          flat.equals(static_cast<int64_t>(position)), element, chosen);
    return chosen;
  });
}

Value lower(Builder &b, tensor::ExtractSliceOp op) {
  return generate(b, emptyLike(b, op), [&](ArrayRef<Index> indices) {
    llvm::SmallBitVector dropped = op.getDroppedDims();
    Values source;
    for (auto [dimension, offset, stride] :
         llvm::enumerate(op.getMixedOffsets(), op.getMixedStrides())) {
      Index index = dropped[dimension] ? Index(b, 0) : indices.consume_front();
      source.push_back(Index::get(b, offset) + index * Index::get(b, stride));
    }
    return b.create<tensor::ExtractOp>(op.getSource(), source);
  });
}

Value lower(Builder &b, tensor::PadOp op) {
  SmallVector<Index> sizes = getSizes(b, op.getSource());
  return generate(b, emptyLike(b, op), [&](ArrayRef<Index> indices) {
    Values source;
    Value inside = b.create<arith::ConstantOp>(b.getBoolAttr(true));
    for (auto [index, size, low, high] :
         llvm::zip(indices, sizes, op.getMixedLowPad(), op.getMixedHighPad())) {
      Index shifted = index - Index::get(b, low);
      source.push_back(shifted);
      if (!isZeroInteger(low) || !isZeroInteger(high))
        inside = both(b, inside, shifted.isBelow(size));
    }
    return branch(
        b, inside, op.getType().getElementType(),
        [&] {
          return Values{b.create<tensor::ExtractOp>(op.getSource(), source)};
        },
        [&] { return Values{evaluate(b, op.getRegion(), indices)}; })[0];
  });
}

Value lower(Builder &b, tensor::ConcatOp op) {
  Value result = emptyLike(b, op);
  int64_t rank = op.getRank();
  SmallVector<OpFoldResult> offsets(rank, b.getIndexAttr(0));
  SmallVector<OpFoldResult> strides(rank, b.getIndexAttr(1));
  if (llvm::is_contained(op.getType().getShape(), 0))
    return result;
  for (Value input : op.getInputs()) {
    // Upstream refuses a static offset at the end, even for an empty slice.
    if (llvm::is_contained(cast<ShapedType>(input.getType()).getShape(), 0))
      continue;
    SmallVector<OpFoldResult> sizes =
        tensor::getMixedSizes(b, b.getLoc(), input);
    result =
        b.create<tensor::InsertSliceOp>(input, result, offsets, sizes, strides);
    OpFoldResult &offset = offsets[op.getDim()];
    offset = (Index::get(b, offset) + Index::get(b, sizes[op.getDim()]))
                 .getFoldResult();
  }
  return result;
}

Value lower(Builder &b, tensor::InsertOp op) {
  Value empty =
      b.create<tensor::EmptyOp>(ArrayRef<int64_t>(), op.getScalar().getType());
  SmallVector<OpFoldResult> ones(op.getIndices().size(), b.getIndexAttr(1));
  return b.create<tensor::InsertSliceOp>(
      fillLike(b, empty, op.getScalar()), op.getDest(),
      SmallVector<OpFoldResult>(op.getIndices()), ones, ones);
}

/// A splat is cheaper to compute than to load. As the weight of a contraction
/// it stays a constant to be packed, unless it would bloat the artifact.
void lowerSplat(Builder &b, arith::ConstantOp op) {
  constexpr int64_t kMaxWeightElements = int64_t{1} << 26;
  auto splat = dyn_cast<SplatElementsAttr>(op.getValue());
  if (!splat)
    return;
  Value fill = fillLike(
      b, op, b.create<arith::ConstantOp>(splat.getSplatValue<TypedAttr>()));
  op.getResult().replaceUsesWithIf(fill, [&](OpOperand &use) {
    auto user = dyn_cast<linalg::GenericOp>(use.getOwner());
    return !user || !user.isDpsInput(&use) || !matchContraction(user) ||
           splat.getNumElements() > kMaxWeightElements;
  });
}

/// Upstream's folding of casts crashes on an op with an empty region.
void addCombiner(Builder &b, ScatterOp op) {
  if (!op.getCombiner().empty())
    return;
  Type element = op.getType().getElementType();
  Block *body = b.createBlock(&op.getCombiner(), {}, {element, element},
                              {op.getLoc(), op.getLoc()});
  b.create<YieldOp>(body->getArgument(1));
}

struct LowerToGenerics : impl::LowerToGenericsBase<LowerToGenerics> {
  void runOnOperation() override {
    IRRewriter rewriter(getOperation());
    getOperation().walk([&](linalg::LinalgOp op) {
      rewriter.setInsertionPoint(op);
      if (auto map = dyn_cast<linalg::MapOp>(*op)) {
        // Upstream cannot generalise a map: its body has no output argument.
        auto generic = rewriter.create<linalg::GenericOp>(
            op.getLoc(), op->getResultTypes(), map.getInputs(), map.getInit(),
            op.getIndexingMapsArray(), op.getIteratorTypesArray());
        generic.getRegion().takeBody(map.getMapper());
        generic.getBody()->addArgument(map.getInit().getType().getElementType(),
                                       op.getLoc());
        generic->setDiscardableAttrs(op->getDiscardableAttrDictionary());
        rewriter.replaceOp(op, generic);
      } else {
        generalize(rewriter, op);
      }
    });
    getOperation().walk([&](Operation *op) {
      Builder b(op->getLoc(), op);
      TypeSwitch<Operation *>(op)
          .Case<tensor::ConcatOp, tensor::ExtractSliceOp,
                tensor::FromElementsOp, tensor::GenerateOp, tensor::InsertOp,
                tensor::PadOp, tensor::SplatOp>(
              [&](auto typed) { rewriter.replaceOp(op, lower(b, typed)); })
          .Case([&](ScatterOp scatter) { addCombiner(b, scatter); })
          .Case([&](arith::ConstantOp constant) { lowerSplat(b, constant); });
    });
  }
};

} // namespace
} // namespace tercet
