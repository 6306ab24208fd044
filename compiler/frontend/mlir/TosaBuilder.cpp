#include "compiler/frontend/mlir/TosaBuilder.h"

#include "compiler/ir/Ops.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tercet {

bool TosaBuilder::suits(Operation *op) {
  auto isPlain = [](Type type) {
    return !isa<TensorType>(type) ||
           (isa<RankedTensorType>(type) &&
            getElementTypeOrSelf(type).isSignlessIntOrFloat());
  };
  return llvm::all_of(op->getOperandTypes(), isPlain) &&
         llvm::all_of(op->getResultTypes(), isPlain);
}

SmallVector<Index> TosaBuilder::getSizes(Value tensor) {
  return llvm::map_to_vector(
      tensor::getMixedSizes(b, b.getLoc(), tensor),
      [&](OpFoldResult size) { return Index::get(b, size); });
}

Value TosaBuilder::getScalar(Value tensor) {
  return extract(tensor, Index(b, 0));
}

Value TosaBuilder::convert(Value scalar, Type type) {
  return convertScalarToDtype(b, b.getLoc(), scalar, type,
                              /*isUnsignedCast=*/false);
}

Value TosaBuilder::getZero(Type type) {
  return b.create<arith::ConstantOp>(b.getZeroAttr(type));
}

Index TosaBuilder::getIndex(unsigned loop) {
  return {b, b.create<linalg::IndexOp>(loop).getResult()};
}

void TosaBuilder::require(Value condition, const Twine &message,
                          ArrayRef<Index> values) {
  b.create<RequireOp>(condition, message.str(),
                      Values(values.begin(), values.end()));
}

Value TosaBuilder::makeEmpty(ArrayRef<Index> sizes, Type element) {
  // A negative size is left to the check of dynamic ones.
  auto toSize = [](Index size) {
    return size.getConstant() < 0 ? OpFoldResult(Value(size))
                                  : size.getFoldResult();
  };
  return b.create<tensor::EmptyOp>(llvm::map_to_vector(sizes, toSize), element);
}

Value TosaBuilder::fill(ArrayRef<Index> sizes, Value scalar) {
  return b.create<linalg::FillOp>(scalar, makeEmpty(sizes, scalar.getType()))
      .getResult(0);
}

Value TosaBuilder::generate(ArrayRef<Index> sizes, Type type,
                            function_ref<Value(ArrayRef<Index>)> element) {
  return makeGeneric({}, makeEmpty(sizes, type), {getLoops(0, sizes.size())},
                     [&](ValueRange) {
                       SmallVector<Index> indices;
                       while (indices.size() < sizes.size())
                         indices.push_back(getIndex(indices.size()));
                       return Values{element(indices)};
                     })[0];
}

Value TosaBuilder::extract(Value tensor, ArrayRef<Index> indices) {
  return b.create<tensor::ExtractOp>(tensor,
                                     Values(indices.begin(), indices.end()));
}

Values TosaBuilder::makeGeneric(ValueRange inputs, ValueRange starts,
                                ArrayRef<SmallVector<AffineExpr>> indices,
                                Body body) {
  SmallVector<SmallVector<AffineExpr, 4>> lists;
  for (ArrayRef<AffineExpr> list : indices)
    lists.emplace_back(list);
  SmallVector<AffineMap> maps =
      AffineMap::inferFromExprList(lists, b.getContext());
  AffineMap written = maps.back();
  maps.append(starts.size() - 1, written);
  SmallVector<utils::IteratorType> iterators;
  for (unsigned loop = 0; loop < written.getNumDims(); ++loop)
    iterators.push_back(written.isFunctionOfDim(loop)
                            ? utils::IteratorType::parallel
                            : utils::IteratorType::reduction);
  auto generic = b.create<linalg::GenericOp>(
      starts.getTypes(), inputs, starts, maps, iterators,
      [](OpBuilder &, Location, ValueRange) {});
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(generic.getBody());
  b.create<linalg::YieldOp>(body(generic.getBody()->getArguments()));
  return generic.getResults();
}

SmallVector<AffineExpr> TosaBuilder::getLoops(unsigned first, unsigned count) {
  return llvm::map_to_vector(
      llvm::seq(first, first + count),
      [&](unsigned loop) { return b.getAffineDimExpr(loop); });
}

LogicalResult TosaBuilder::finish(Value result) {
  // By way of dynamic sizes, since two static ones may disagree.
  auto declared = cast<RankedTensorType>(op->getResult(0).getType());
  if (!tensor::CastOp::areCastCompatible(result.getType(), declared))
    result =
        b.create<tensor::CastOp>(declared.clone(SmallVector<int64_t>(
                                     declared.getRank(), ShapedType::kDynamic)),
                                 result);
  rewriter.replaceOp(op, b.createOrFold<tensor::CastOp>(declared, result));
  return success();
}

Value Extremum::getStart(Builder &b, Type type) const {
  auto floats = dyn_cast<FloatType>(type);
  if (!floats) {
    unsigned bits = type.getIntOrFloatBitWidth();
    return b.create<arith::ConstantOp>(
        b.getIntegerAttr(type, isMaximum ? APInt::getSignedMinValue(bits)
                                         : APInt::getSignedMaxValue(bits)));
  }
  const llvm::fltSemantics &format = floats.getFloatSemantics();
  APFloat start = APFloat::getLargest(format, /*Negative=*/isMaximum);
  if (ignoresNaN && APFloat::semanticsHasNaN(format))
    start = APFloat::getQNaN(format);
  else if (APFloat::semanticsHasInf(format))
    start = APFloat::getInf(format, /*Negative=*/isMaximum);
  return b.create<arith::ConstantOp>(b.getFloatAttr(type, start));
}

template <typename Maximum, typename Minimum>
static Value pick(Builder &b, bool isMaximum, Value x, Value y) {
  return isMaximum ? Value(b.create<Maximum>(x, y)) : b.create<Minimum>(x, y);
}

Value Extremum::combine(Builder &b, Value x, Value y) const {
  if (x.getType().isInteger())
    return pick<arith::MaxSIOp, arith::MinSIOp>(b, isMaximum, x, y);
  return ignoresNaN
             ? pick<arith::MaxNumFOp, arith::MinNumFOp>(b, isMaximum, x, y)
             : pick<arith::MaximumFOp, arith::MinimumFOp>(b, isMaximum, x, y);
}

} // namespace tercet
