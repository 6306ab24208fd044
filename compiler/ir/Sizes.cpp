#include "compiler/ir/Sizes.h"

#include "compiler/ir/KernelOps.h"
#include "compiler/ir/Ops.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tercet {

/// The tensor that `tensor` takes its whole shape from, if there is one.
static Value getShapeSource(Value tensor) {
  if (auto op = tensor.getDefiningOp<DestinationStyleOpInterface>())
    return op.getTiedOpOperand(cast<OpResult>(tensor))->get();
  if (auto op = tensor.getDefiningOp<tensor::CastOp>())
    return op.getSource();
  if (auto op = tensor.getDefiningOp<TransferOp>())
    return op.getSource();
  if (Operation *op = tensor.getDefiningOp(); isKernelOp(op))
    return op->getRegion(0).front().back().getOperand(
        cast<OpResult>(tensor).getResultNumber());
  return {};
}

Index getSize(Builder &b, Value tensor, int64_t dimension) {
  auto type = cast<RankedTensorType>(tensor.getType());
  while (type.isDynamicDim(dimension) && getShapeSource(tensor)) {
    tensor = getShapeSource(tensor);
    type = cast<RankedTensorType>(tensor.getType());
  }
  if (!type.isDynamicDim(dimension))
    return {b, type.getDimSize(dimension)};

  auto ask = [&](Operation * = nullptr) {
    return Index(b, b.create<tensor::DimOp>(tensor, dimension).getResult());
  };
  if (!tensor.getDefiningOp())
    return ask();
  unsigned position = type.getDynamicDimIndex(dimension);
  return TypeSwitch<Operation *, Index>(tensor.getDefiningOp())
      .Case<tensor::EmptyOp, tensor::SplatOp>(
          [&](auto op) { return Index(b, op.getDynamicSizes()[position]); })
      .Case([&](tensor::GenerateOp op) {
        return Index(b, op.getDynamicExtents()[position]);
      })
      .Case([&](tensor::ExpandShapeOp op) {
        return Index::get(b, op.getMixedOutputShape()[dimension]);
      })
      .Case([&](tensor::CollapseShapeOp op) {
        SmallVector<ReassociationIndices, 4> groups =
            op.getReassociationIndices();
        Index size(b, 1);
        for (int64_t source : groups[dimension])
          size = size * getSize(b, op.getSrc(), source);
        return size;
      })
      .Case([&](tensor::ExtractSliceOp op) {
        return Index(b, op.getSizes()[position]);
      })
      .Case([&](tensor::PadOp op) {
        return getSize(b, op.getSource(), dimension) +
               Index::get(b, op.getMixedLowPad()[dimension]) +
               Index::get(b, op.getMixedHighPad()[dimension]);
      })
      .Case([&](tensor::ConcatOp op) {
        Index size = getSize(b, op.getInputs().front(), dimension);
        if (static_cast<int64_t>(op.getDim()) == dimension)
          for (Value input : op.getInputs().drop_front())
            size = size + getSize(b, input, dimension);
        return size;
      })
      .Case<JoinShardsOp, ShardOp>(
          [&](auto op) { return Index(b, op.getSizes()[dimension]); })
      .Case([&](CollectiveOp op) {
        return getSize(b, op.getSources().front(),
                       dimension - !CollectiveOp::scatters(op.getKind()));
      })
      .Case([&](DispatchOp op) {
        for (Type earlier : TypeRange(op.getResults().take_front(
                 cast<OpResult>(tensor).getResultNumber())))
          position += cast<RankedTensorType>(earlier).getNumDynamicDims();
        return Index(b, op.getSizes()[position]);
      })
      .Default(ask);
}

SmallVector<Index> getSizes(Builder &b, Value tensor) {
  SmallVector<Index> sizes;
  for (int64_t i = 0; i < cast<ShapedType>(tensor.getType()).getRank(); ++i)
    sizes.push_back(getSize(b, tensor, i));
  return sizes;
}

Values getDynamicSizes(Builder &b, Value tensor) {
  auto type = cast<ShapedType>(tensor.getType());
  Values sizes;
  for (int64_t i = 0; i < type.getRank(); ++i)
    if (type.isDynamicDim(i))
      sizes.push_back(getSize(b, tensor, i));
  return sizes;
}

Value createEmpty(Builder &b, RankedTensorType type, ArrayRef<Index> sizes) {
  Values dynamic;
  for (auto [extent, size] : llvm::zip_equal(type.getShape(), sizes))
    if (ShapedType::isDynamic(extent))
      dynamic.push_back(size);
  return b.create<tensor::EmptyOp>(type, dynamic);
}

SmallVector<Index> getLoopSizes(linalg::LinalgOp op,
                                function_ref<Index(Value, int64_t)> sizeOf) {
  SmallVector<Index> sizes;
  for (unsigned loop = 0; loop < op.getNumLoops(); ++loop) {
    SmallVector<std::pair<Value, unsigned>> carriers;
    for (OpOperand &operand : op->getOpOperands())
      for (auto [dimension, expr] :
           llvm::enumerate(op.getMatchingIndexingMap(&operand).getResults()))
        if (expr == getAffineDimExpr(loop, op.getContext()))
          carriers.emplace_back(operand.get(), dimension);
    const auto *fixed = llvm::find_if(carriers, [](auto carrier) {
      return !cast<ShapedType>(carrier.first.getType())
                  .isDynamicDim(carrier.second);
    });
    auto [tensor, dimension] = fixed != carriers.end() ? *fixed : carriers[0];
    sizes.push_back(sizeOf(tensor, dimension));
  }
  return sizes;
}

} // namespace tercet
