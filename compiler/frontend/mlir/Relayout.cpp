// linalg.pack and linalg.unpack, as pad, reshape and transpose. Upstream's
// lowerings take no dynamic tile sizes, and check none of the sizes.

#include "compiler/frontend/mlir/Lowerings.h"
#include "compiler/ir/Ops.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"

using namespace mlir;

namespace tercet {
namespace {

/// The packed tensor with each tile dimension moved next to its outer one.
struct Strips {
  template <typename OpT>
  Strips(ImplicitLocOpBuilder &builder, OpT op, Value packed)
      : builder(builder) {
    ArrayRef<int64_t> tiled = op.getInnerDimsPos(),
                      order = op.getOuterDimsPerm();
    auto packedSizes = tensor::getMixedSizes(builder, builder.getLoc(), packed);
    auto rank = static_cast<int64_t>(packedSizes.size() - tiled.size());
    for (int64_t axis = 0; axis < rank; ++axis) {
      groups.push_back({std::ssize(fromPacked)});
      fromPacked.push_back(
          order.empty() ? axis : llvm::find(order, axis) - order.begin());
      if (const int64_t *tile = llvm::find(tiled, axis); tile != tiled.end()) {
        groups.back().push_back(std::ssize(fromPacked));
        fromPacked.push_back(rank + (tile - tiled.begin()));
      }
    }
    sizes = applyPermutation(packedSizes, fromPacked);
    type = RankedTensorType::get(decomposeMixedValues(sizes).first,
                                 getElementTypeOrSelf(packed));
    for (auto [actual, expected] : llvm::zip_equal(
             ArrayRef(packedSizes).drop_front(rank), op.getMixedTiles()))
      require(arith::CmpIPredicate::eq, toValue(actual), toValue(expected),
              "a tile has the size {}; expected {}");
  }

  Value toValue(OpFoldResult size) const {
    return getValueOrCreateConstantIndexOp(builder, builder.getLoc(), size);
  }

  void require(arith::CmpIPredicate predicate, Value lhs, Value rhs,
               StringRef message) const {
    builder.create<RequireOp>(
        builder.createOrFold<arith::CmpIOp>(predicate, lhs, rhs), message,
        ValueRange{lhs, rhs});
  }

  /// How far the tiles along `axis` reach past the `unpacked` tensor.
  Value getExcess(Value unpacked, int64_t axis, bool mayExceed) const {
    Value size = builder.createOrFold<tensor::DimOp>(unpacked, axis);
    Value span = toValue(sizes[groups[axis].front()]);
    bool isTiled = groups[axis].size() > 1;
    if (isTiled)
      span = builder.createOrFold<arith::MulIOp>(
          span, toValue(sizes[groups[axis].back()]));
    require(mayExceed && isTiled ? arith::CmpIPredicate::sge
                                 : arith::CmpIPredicate::eq,
            span, size, "the tiles cover {} elements of a dimension of {}");
    return builder.createOrFold<arith::SubIOp>(span, size);
  }

  RankedTensorType getCollapsedType() const {
    return tensor::CollapseShapeOp::inferCollapsedType(type, groups);
  }

  ImplicitLocOpBuilder &builder;
  /// The packed dimension that each of these is.
  SmallVector<int64_t> fromPacked;
  /// Those that make up each unpacked dimension.
  SmallVector<ReassociationIndices> groups;
  SmallVector<OpFoldResult> sizes;
  RankedTensorType type;
};

LogicalResult lowerPack(linalg::PackOp op, PatternRewriter &rewriter) {
  ImplicitLocOpBuilder builder(op.getLoc(), rewriter);
  Strips strips(builder, op, op.getDest());
  Value value = op.getSource(), padding = op.getPaddingValue();
  SmallVector<OpFoldResult> low(op.getSourceRank(), builder.getIndexAttr(0)),
      high;
  for (int64_t axis = 0; axis < std::ssize(low); ++axis)
    high.push_back(
        getAsOpFoldResult(strips.getExcess(value, axis, padding != nullptr)));
  if (padding)
    value = builder.create<tensor::PadOp>(Type(), value, low, high, padding);
  value =
      builder.createOrFold<tensor::CastOp>(strips.getCollapsedType(), value);
  if (!op.getInnerDimsPos().empty())
    value = builder.create<tensor::ExpandShapeOp>(strips.type, value,
                                                  strips.groups, strips.sizes);
  rewriter.replaceOpWithNewOp<linalg::TransposeOp>(
      op, value, op.getDest(), invertPermutationVector(strips.fromPacked));
  return success();
}

LogicalResult lowerUnpack(linalg::UnPackOp op, PatternRewriter &rewriter) {
  ImplicitLocOpBuilder builder(op.getLoc(), rewriter);
  Strips strips(builder, op, op.getSource());
  size_t rank = op.getDestRank();
  for (int64_t axis = 0; std::cmp_less(axis, rank); ++axis)
    strips.getExcess(op.getDest(), axis, /*mayExceed=*/true);
  Value empty = builder.create<tensor::EmptyOp>(strips.sizes,
                                                strips.type.getElementType());
  Value value =
      builder
          .create<linalg::TransposeOp>(op.getSource(), empty, strips.fromPacked)
          ->getResult(0);
  if (!op.getInnerDimsPos().empty())
    value = builder.create<tensor::CollapseShapeOp>(value, strips.groups);
  auto sizes = tensor::getMixedSizes(builder, op.getLoc(), op.getDest());
  value = builder.create<tensor::ExtractSliceOp>(
      value, SmallVector<OpFoldResult>(rank, builder.getIndexAttr(0)), sizes,
      SmallVector<OpFoldResult>(rank, builder.getIndexAttr(1)));
  rewriter.replaceOpWithNewOp<tensor::CastOp>(op, op.getDestType(), value);
  return success();
}

} // namespace

void populateRelayoutPatterns(RewritePatternSet &patterns) {
  patterns.add(lowerPack).add(lowerUnpack);
}

} // namespace tercet
