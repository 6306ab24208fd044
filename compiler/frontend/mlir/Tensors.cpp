// Ops on whole tensors that are neither structured nor views.

#include "compiler/frontend/mlir/Lowerings.h"
#include "compiler/ir/Ops.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"

using namespace mlir;

namespace tercet {
namespace {

LogicalResult lowerSoftmax(linalg::SoftmaxOp op, PatternRewriter &rewriter) {
  if (!op.hasPureTensorSemantics() ||
      !isa<FloatType>(getElementTypeOrSelf(op.getInput())))
    return failure();
  FailureOr<SmallVector<Value>> results = op.decomposeOperation(rewriter);
  if (failed(results))
    return failure();
  rewriter.replaceOp(op, *results);
  return success();
}

LogicalResult lowerBitcast(tensor::BitcastOp op, PatternRewriter &rewriter) {
  auto source = dyn_cast<RankedTensorType>(op.getSource().getType());
  if (!source)
    return failure();
  Value bits = rewriter.createOrFold<arith::BitcastOp>(
      op.getLoc(), source.clone(getElementTypeOrSelf(op.getType())),
      op.getSource());
  rewriter.replaceOpWithNewOp<tensor::CastOp>(op, op.getType(), bits);
  return success();
}

Value extractIndex(ImplicitLocOpBuilder &builder, Value tensor,
                   ValueRange position) {
  return getValueOrCreateCastToIndexLike(
      builder, builder.getLoc(), builder.getIndexType(),
      builder.createOrFold<tensor::ExtractOp>(tensor, position));
}

/// Goes through rank 1, since the new shape is data.
LogicalResult lowerReshape(tensor::ReshapeOp op, PatternRewriter &rewriter) {
  auto source = dyn_cast<RankedTensorType>(op.getSource().getType());
  auto result = dyn_cast<RankedTensorType>(op.getType());
  if (!source || !result)
    return failure();
  ImplicitLocOpBuilder builder(op.getLoc(), rewriter);
  auto getOneGroup = [](int64_t rank) {
    SmallVector<ReassociationIndices> groups;
    if (rank > 0)
      groups.push_back(llvm::to_vector<2>(llvm::seq(rank)));
    return groups;
  };

  Value flat = op.getSource();
  if (source.getRank() == 0)
    flat = builder.create<tensor::ExpandShapeOp>(source.clone({1}), flat,
                                                 getOneGroup(0));
  else if (source.getRank() > 1)
    flat = builder.create<tensor::CollapseShapeOp>(
        flat, getOneGroup(source.getRank()));

  SmallVector<OpFoldResult> sizes;
  for (auto [axis, declared] : llvm::enumerate(result.getShape())) {
    Value size =
        extractIndex(builder, op.getShape(),
                     builder.create<arith::ConstantIndexOp>(axis).getResult());
    sizes.push_back(ShapedType::isDynamic(declared)
                        ? OpFoldResult(size)
                        : builder.getIndexAttr(declared));
    Value expected = result.getRank() == 1
                         ? builder.createOrFold<tensor::DimOp>(flat, 0)
                         : getValueOrCreateConstantIndexOp(builder, op.getLoc(),
                                                           sizes.back());
    builder.create<RequireOp>(builder.createOrFold<arith::CmpIOp>(
                                  arith::CmpIPredicate::eq, size, expected),
                              "the shape holds {}; expected {}",
                              ValueRange{size, expected});
  }

  flat = builder.createOrFold<tensor::CastOp>(
      result.clone({result.hasStaticShape() ? result.getNumElements()
                                            : ShapedType::kDynamic}),
      flat);
  if (result.getRank() == 0)
    flat = builder.create<tensor::CollapseShapeOp>(flat, getOneGroup(0));
  else if (result.getRank() > 1)
    flat = builder.create<tensor::ExpandShapeOp>(
        result, flat, getOneGroup(result.getRank()), sizes);
  rewriter.replaceOp(op, flat);
  return success();
}

LogicalResult lowerGather(tensor::GatherOp op, PatternRewriter &rewriter) {
  RankedTensorType type = op.getResultType();
  ArrayRef<int64_t> gathered = op.getGatherDims();
  int64_t outerRank = op.getIndicesType().getRank() - 1;
  int64_t sourceRank = op.getSourceType().getRank();
  bool keepsUnits = type.getRank() == outerRank + sourceRank;

  Location location = op.getLoc();
  auto sourceSizes = tensor::getMixedSizes(rewriter, location, op.getSource());
  auto sizes = tensor::getMixedSizes(rewriter, location, op.getIndices());
  sizes.pop_back();
  for (auto [axis, size] : llvm::enumerate(sourceSizes))
    if (bool isGathered = llvm::is_contained(gathered, axis);
        !isGathered || keepsUnits)
      sizes.push_back(isGathered ? rewriter.getIndexAttr(1) : size);
  auto bounds =
      getValueOrCreateConstantIndexOp(rewriter, location, sourceSizes);
  SmallVector<Value> dynamicSizes;
  for (auto [axis, size] : llvm::enumerate(sizes))
    if (type.isDynamicDim(axis))
      dynamicSizes.push_back(
          getValueOrCreateConstantIndexOp(rewriter, location, size));

  auto buildBody = [&](OpBuilder &nested, Location, ValueRange indices) {
    ImplicitLocOpBuilder builder(location, nested);
    SmallVector<Value> position;
    int64_t next = outerRank;
    for (int64_t axis = 0; axis < sourceRank; ++axis) {
      const int64_t *component = llvm::find(gathered, axis);
      if (component == gathered.end()) {
        position.push_back(indices[next++]);
        continue;
      }
      next += keepsUnits;
      SmallVector<Value> at = indices.take_front(outerRank);
      at.push_back(
          builder.create<arith::ConstantIndexOp>(component - gathered.begin()));
      position.push_back(builder.create<CheckIndexOp>(
          builder.getIndexType(), extractIndex(builder, op.getIndices(), at),
          bounds[axis]));
    }
    builder.create<tensor::YieldOp>(
        builder.create<tensor::ExtractOp>(op.getSource(), position));
  };
  rewriter.replaceOpWithNewOp<tensor::GenerateOp>(op, type, dynamicSizes,
                                                  buildBody);
  return success();
}

} // namespace

void populateTensorPatterns(RewritePatternSet &patterns) {
  patterns.add(lowerBitcast)
      .add(lowerGather)
      .add(lowerReshape)
      .add(lowerSoftmax);
  linalg::populateDecomposeWinogradOpsPatterns(patterns);
  linalg::populateElementwiseToLinalgConversionPatterns(patterns);
}

} // namespace tercet
