#include "compiler/frontend/mlir/Lowerings.h"
#include "compiler/ir/Index.h"
#include "compiler/ir/Ops.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "mlir/Dialect/Tosa/Utils/ConversionUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tercet {
namespace {

void requireCount(Builder &b, Index count, ArrayRef<Index> sizes) {
  for (Index size : sizes)
    b.create<RequireOp>(Index(b, 0) <= size, "a size is negative: {}",
                        Value(size));
  Index after = product(b, sizes);
  b.create<RequireOp>(after.equals(count),
                      "{} elements cannot be reshaped into {}",
                      Values{count, after});
}

Index getSize(Builder &b, Value tensor, int64_t dimension) {
  return {b, b.createOrFold<tensor::DimOp>(tensor, dimension)};
}

Index countElements(Builder &b, Value tensor) {
  Index count(b, 1);
  for (int64_t i = 0; i < cast<ShapedType>(tensor.getType()).getRank(); ++i)
    count = count * getSize(b, tensor, i);
  return count;
}

void check(Builder &b, tensor::ExpandShapeOp op) {
  SmallVector<Index> sizes;
  for (OpFoldResult size : op.getMixedOutputShape())
    sizes.push_back(Index::get(b, size));
  for (auto [source, group] : llvm::enumerate(op.getReassociationIndices()))
    requireCount(b, getSize(b, op.getSrc(), static_cast<int64_t>(source)),
                 ArrayRef(sizes).slice(group[0], group.size()));
}

void check(Builder &b, tensor::ReshapeOp op) {
  SmallVector<Index> sizes;
  for (int64_t i = 0; i < op.getShape().getType().getDimSize(0); ++i)
    sizes.emplace_back(
        b, getValueOrCreateCastToIndexLike(
               b, b.getLoc(), b.getIndexType(),
               b.create<tensor::ExtractOp>(op.getShape(), Value(Index(b, i)))));
  requireCount(b, countElements(b, op.getSource()), sizes);
}

void check(Builder &b, tosa::ReshapeOp op) {
  SmallVector<int64_t> shape;
  if (!tosa::getConstShapeValues(op.getShape().getDefiningOp(), shape))
    return;
  Index count = countElements(b, op.getInput1());
  SmallVector<Index> sizes;
  for (int64_t size : shape)
    if (size != -1)
      sizes.emplace_back(b, size);
  // The size that is given as -1 takes what the others leave.
  if (sizes.size() < shape.size())
    sizes.push_back(count / product(b, sizes).max(1));
  requireCount(b, count, sizes);
}

} // namespace

void checkReshapes(func::FuncOp entry) {
  entry.walk([](Operation *reshape) {
    TypeSwitch<Operation *>(reshape)
        .Case<tensor::ExpandShapeOp, tensor::ReshapeOp, tosa::ReshapeOp>(
            [](auto op) {
              Builder b(op.getLoc(), op);
              if (isa<RankedTensorType>(op->getOperand(0).getType()) &&
                  isa<RankedTensorType>(op->getResult(0).getType()))
                check(b, op);
            });
  });
}

} // namespace tercet
