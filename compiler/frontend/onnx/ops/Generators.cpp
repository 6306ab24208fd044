// Operators that make a tensor from attributes, sizes or scalars.

#include "compiler/frontend/builder/Names.h"
#include "compiler/frontend/builder/Views.h"
#include "compiler/frontend/onnx/ops/Lowerings.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace tercet::frontend {
namespace {

template <typename T>
Tensor makeConstant(ArrayRef<T> values, ArrayRef<int64_t> shape, Type type) {
  return Tensor::ofConstant(
      DenseElementsAttr::get(RankedTensorType::get(shape, type), values), type);
}

template <typename T>
std::optional<Tensor> readConstant(const AttributeValue &value, Type type) {
  if (const auto *scalar = std::get_if<T>(&value))
    return makeConstant<T>(*scalar, {}, type);
  if (const auto *list = std::get_if<std::vector<T>>(&value))
    return makeConstant<T>(*list, std::ssize(*list), type);
  return std::nullopt;
}

LogicalResult lowerConstant(Builder &builder, Node &node) {
  if (node.attributes.size() != 1)
    return builder.error() << "the node has " << node.attributes.size()
                           << " attributes; expected 1";
  const AttributeValue &value = node.attributes.begin()->second;
  if (const auto *tensor = std::get_if<Tensor>(&value))
    return node.yield(*tensor);
  if (auto tensor = readConstant<int64_t>(value, builder.ir.getI64Type()))
    return node.yield(*tensor);
  if (auto tensor = readConstant<float>(value, builder.ir.getF32Type()))
    return node.yield(*tensor);
  return builder.error() << "the element type string is not supported";
}

LogicalResult lowerShape(Builder &builder, Node &node) {
  int64_t rank = node[0].getRank();
  auto getBound = [&](StringRef name, int64_t fallback) {
    int64_t bound = node.getInt(name, fallback);
    return std::clamp<int64_t>(bound < 0 ? bound + rank : bound, 0, rank);
  };
  int64_t start = getBound("start", 0);
  int64_t count = std::max(getBound("end", rank), start) - start;
  return node.yield(
      Tensor::ofElements(builder.ir.getI64Type(), {count},
                         Exprs(ArrayRef(node[0].shape).slice(start, count))));
}

LogicalResult lowerSize(Builder &builder, Node &node) {
  return node.yield(Tensor::ofElements(builder.ir.getI64Type(), {},
                                       {symbolic::product(node[0].shape)}));
}

LogicalResult lowerConstantOfShape(Builder &builder, Node &node) {
  FailureOr<Exprs> shape = builder.readSizes(node[0], "the shape");
  if (failed(shape))
    return failure();
  const auto *given = node.findAttribute<Tensor>("value");
  Tensor value =
      given ? *given : makeConstant<float>(0, {}, builder.ir.getF32Type());
  FailureOr<Scalar> scalar = builder.readScalar(value, "value");
  if (failed(scalar))
    return failure();
  if (value.elements && fitsOnHost(value.type, *shape))
    return node.yield(expand(builder, reshape(builder, value, {}), *shape));
  return node.yield(builder.createFilled(*shape, *scalar));
}

LogicalResult lowerIntegerRange(Builder &builder, Node &node) {
  FailureOr<Expr> start = builder.readInteger(node[0], "start");
  FailureOr<Expr> limit = builder.readInteger(node[1], "limit");
  FailureOr<Expr> delta = builder.readInteger(node[2], "delta");
  if (failed(start) || failed(limit) || failed(delta) ||
      failed(builder.sizes.require(negation(equal(*delta, 0)), "delta is 0")))
    return failure();
  Expr sign = select(less(0, *delta), 1, -1);
  Exprs shape{builder.sizes.settle(
      max(ceilDiv((*limit - *start) * sign, max(*delta * sign, 1)), 0))};
  if (fitsOnHost(node[0].type, shape) && node[0].elements && node[2].elements) {
    Exprs elements;
    for (ArrayRef<int64_t> position : enumeratePositions(shape))
      elements.push_back(*start + *delta * position.front());
    return node.yield(Tensor::ofElements(node[0].type, shape, elements));
  }
  return node.yield(generate(builder, shape, node[0].type, {}, [&](Body &body) {
    return body.index(0) * body.size(*delta) + body.size(*start);
  }));
}

LogicalResult lowerRange(Builder &builder, Node &node) {
  if (!isa<FloatType>(node[0].type))
    return lowerIntegerRange(builder, node);
  FailureOr<Scalar> start = builder.readScalar(node[0], "start");
  FailureOr<Scalar> limit = builder.readScalar(node[1], "limit");
  FailureOr<Scalar> delta = builder.readScalar(node[2], "delta");
  if (failed(start) || failed(limit) || failed(delta))
    return failure();
  Scalar steps = (limit->widen() - start->widen()) / delta->widen();
  Expr isFinite = builder.toSize(steps.abs() < HUGE_VAL);
  if (failed(builder.sizes.require(
          equal(isFinite, 1), "delta is 0, or a bound is not a finite number")))
    return failure();
  Scalar whole = steps.to(builder.ir.getI64Type());
  Expr count =
      builder.toSize(whole) + builder.toSize(whole.to(steps.getType()) < steps);
  return node.yield(
      generate(builder, max(count, 0), node[0].type, {}, [&](Body &body) {
        return body.index(0).to(steps.getType()) *
                   body.capture(*delta).widen() +
               body.capture(*start).widen();
      }));
}

LogicalResult lowerEyeLike(Builder &builder, Node &node) {
  FailureOr<Type> type = getElementType(
      builder.ir.getLoc(), node.getInt("dtype", getDataType(node[0].type)),
      "the result");
  if (failed(type) || failed(checkRank(builder, node[0], "the input", 2, 2)))
    return failure();
  return node.yield(
      generate(builder, node[0].shape, *type, {}, [&](Body &body) {
        return (body.index(1) - body.index(0))
            .equals(body.size(node.getInt("k", 0)));
      }));
}

LogicalResult lowerOneHot(Builder &builder, Node &node) {
  const Tensor &indices = node[0], &values = node[2];
  FailureOr<unsigned> axis =
      resolveAxis(builder, node.getInt("axis", -1), indices.getRank() + 1);
  FailureOr<Scalar> given = builder.readScalar(node[1], "depth");
  if (failed(axis) || failed(given) ||
      failed(checkRank(builder, values, "values", 1, 1)) ||
      failed(builder.sizes.requireEqual(values.shape[0], 2,
                                        "the length of values")))
    return failure();
  Expr depth =
      node[1].elements ? node[1].elements->front() : builder.toSize(*given);
  if (failed(builder.sizes.require(lessEqual(0, depth),
                                   "depth is {}; expected at least 0", depth)))
    return failure();
  Exprs shape = indices.shape;
  shape.insert(shape.begin() + *axis, depth);
  Loops loops = loopRange(0, shape.size());
  loops.erase(loops.begin() + *axis);
  auto entry = [&](int64_t index) {
    return Access{values, {builder.ir.getAffineConstantExpr(index)}};
  };
  return node.yield(generate(
      builder, shape, values.type, {access(indices, loops), entry(0), entry(1)},
      [&](Body &body) {
        Scalar hot = body[0].to(body.ir.getIndexType()), at = body.index(*axis);
        return (hot.equals(at) | hot.equals(at - body.size(depth)))
            .select(body[2], body[1]);
      }));
}

/// A window of the form `a0 - a1 cos(angle) + a2 cos(2 angle)`.
Lowering cosineWindow(double a0, double a1, double a2) {
  return [=](Builder &builder, Node &node) -> LogicalResult {
    FailureOr<Type> type = getElementType(
        builder.ir.getLoc(), node.getInt("output_datatype", 1), "the result");
    FailureOr<Expr> size = builder.readInteger(node[0], "size");
    if (failed(type) || failed(size) ||
        failed(builder.sizes.require(lessEqual(0, *size),
                                     "size is {}; expected at least 0", *size)))
      return failure();
    Type real = type->isF64() ? *type : builder.ir.getF32Type();
    Expr period = node.getInt("periodic", 1) ? *size : *size - 1;
    return node.yield(generate(builder, *size, *type, {}, [&](Body &body) {
      Scalar angle = body.index(0).to(real) / body.size(period).to(real) *
                     (2 * llvm::numbers::pi);
      Scalar value = angle.like(a0) - angle.apply<math::CosOp>() * a1 +
                     (angle * 2).apply<math::CosOp>() * a2;
      // A symmetric window of one element is its own peak.
      return body.size(period).equals(0).select(value.like(1), value);
    }));
  };
}

} // namespace

void addGenerators(LoweringTable &table) {
  table["BlackmanWindow"] = cosineWindow(0.42, 0.5, 0.08);
  table["Constant"] = lowerConstant;
  table["ConstantOfShape"] = lowerConstantOfShape;
  table["EyeLike"] = lowerEyeLike;
  table["HammingWindow"] = cosineWindow(25.0 / 46, 21.0 / 46, 0);
  table["HannWindow"] = cosineWindow(0.5, 0.5, 0);
  table["OneHot"] = lowerOneHot;
  table["Range"] = lowerRange;
  table["Shape"] = lowerShape;
  table["Size"] = lowerSize;
}

} // namespace tercet::frontend
