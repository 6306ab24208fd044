#include "compiler/frontend/builder/Builder.h"

#include "compiler/ir/Program.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tercet::frontend {

RankedTensorType Builder::getType(ArrayRef<Expr> shape, Type type) {
  auto dimensions =
      llvm::map_to_vector(sizes.simplify(shape), [](const Expr &size) {
        return size.getInt64().value_or(ShapedType::kDynamic);
      });
  return RankedTensorType::get(dimensions, getSignless(type));
}

LogicalResult Builder::countRetry(StringRef what) {
  constexpr int64_t kMostRetries = 1000;
  if (++retries <= kMostRetries)
    return success();
  return blame(Fault::Graph, error() << what << " are nested too deeply");
}

Value Builder::castTo(Value value, Type type) {
  return value.getType() == type ? value
                                 : ir.create<tensor::CastOp>(type, value);
}

Scalar Builder::materializeScalar(const Expr &expr, Type type) {
  if (type.isInteger(1))
    return {ir, sizes.materializeCondition(expr), type};
  return Scalar(ir, sizes.materialize(expr), ir.getIndexType()).to(type);
}

Expr Builder::toSize(const Scalar &scalar) {
  Value index = scalar.to(ir.getIndexType()).getValue();
  if (std::optional<int64_t> constant = getConstantIntValue(index))
    return *constant;
  return sizes.define(index, symbolic::Range::ofInt64());
}

Value Builder::materialize(const Tensor &tensor) {
  RankedTensorType type = getType(tensor.shape, tensor.type);
  if (tensor.constant)
    return ir.create<arith::ConstantOp>(cast<TypedAttr>(tensor.constant));
  if (!tensor.elements)
    return castTo(tensor.value, type);
  if (tensor.elements->empty())
    return createEmpty(tensor.shape, tensor.type).value;
  return ir.createOrFold<tensor::FromElementsOp>(
      type, llvm::map_to_vector(*tensor.elements, [&](const Expr &element) {
        return materializeScalar(element, tensor.type).getValue();
      }));
}

Tensor Builder::createEmpty(ArrayRef<Expr> shape, Type type) {
  return {.type = type,
          .shape = Exprs(shape),
          .value =
              ir.create<tensor::EmptyOp>(sizes.fold(shape), getSignless(type))};
}

Tensor Builder::createFilled(ArrayRef<Expr> shape, const Scalar &value) {
  Tensor tensor = createEmpty(shape, value.getType());
  tensor.value =
      ir.create<linalg::FillOp>(value.getValue(), tensor.value).getResult(0);
  return tensor;
}

bool Builder::isEmpty(ArrayRef<Expr> shape) const {
  return llvm::is_contained(sizes.simplify(shape), 0);
}

FailureOr<Exprs> Builder::readIntegers(const Tensor &tensor, StringRef what) {
  if (tensor.elements)
    return sizes.simplify(*tensor.elements);
  if (auto dense = dyn_cast_if_present<DenseIntElementsAttr>(tensor.constant))
    return llvm::map_to_vector<2>(dense, [&](const APInt &value) {
      return Expr(tensor.type.isUnsignedInteger()
                      ? static_cast<int64_t>(value.getZExtValue())
                      : value.getSExtValue());
    });
  std::optional<int64_t> count =
      sizes.simplify(symbolic::product(tensor.shape)).getInt64();
  if (!count)
    return error() << "the length of " << what
                   << " must be known at compile time";
  if (*count == 0)
    return Exprs();
  if (*count > kMaxHostElements)
    return error() << what << " has " << *count
                   << " run-time elements; the limit is " << kMaxHostElements;
  return sizes.defineElements(materialize(tensor),
                              tensor.type.isUnsignedInteger());
}

FailureOr<Exprs> Builder::readShape(const Tensor &tensor, StringRef what) {
  FailureOr<Exprs> entries = readIntegers(tensor, what);
  if (succeeded(entries) && entries->size() > kMaxRank)
    return error() << what << " has " << entries->size()
                   << " entries, past the limit of " << kMaxRank << " on rank";
  return entries;
}

FailureOr<Exprs> Builder::readSizes(const Tensor &tensor, StringRef what) {
  FailureOr<Exprs> entries = readShape(tensor, what);
  if (failed(entries))
    return failure();
  for (const Expr &entry : *entries)
    if (failed(sizes.require(lessEqual(0, entry),
                             (what + " holds the negative size {}").str(),
                             entry)))
      return failure();
  return entries;
}

static LogicalResult requireOneElement(Sizes &sizes, const Tensor &tensor,
                                       StringRef what) {
  for (const Expr &size : tensor.shape)
    if (failed(sizes.require(
            equal(size, 1),
            (what + " has a dimension of size {}; expected one element").str(),
            size)))
      return failure();
  return success();
}

FailureOr<Expr> Builder::readInteger(const Tensor &tensor, StringRef what) {
  if (failed(requireOneElement(sizes, tensor, what)))
    return failure();
  FailureOr<Exprs> elements = readIntegers(tensor, what);
  if (failed(elements))
    return failure();
  return elements->front();
}

FailureOr<Scalar> Builder::readScalar(const Tensor &tensor, StringRef what) {
  if (failed(requireOneElement(sizes, tensor, what)))
    return failure();
  if (std::optional<Scalar> uniform = getUniformValue(tensor))
    return *uniform;
  SmallVector<Value> zeros(tensor.getRank(), sizes.materialize(0));
  return Scalar(ir, ir.create<tensor::ExtractOp>(materialize(tensor), zeros),
                tensor.type);
}

std::optional<Scalar> Builder::getUniformValue(const Tensor &tensor) {
  if (TypedAttr splat = tensor.getSplat())
    return Scalar(ir, ir.create<arith::ConstantOp>(splat), tensor.type);
  if (tensor.elements && !tensor.elements->empty() &&
      llvm::all_equal(*tensor.elements))
    return materializeScalar(tensor.elements->front(), tensor.type);
  return std::nullopt;
}

} // namespace tercet::frontend
