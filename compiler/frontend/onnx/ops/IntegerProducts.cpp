// Matmuls and convolutions of quantised operands: the zero points are taken
// off, the ordinary operator runs on i32, and scales apply to the sums.

#include "compiler/frontend/builder/Broadcast.h"
#include "compiler/frontend/builder/Quantized.h"
#include "compiler/frontend/builder/Views.h"
#include "compiler/frontend/onnx/ops/Lowerings.h"
#include "compiler/ir/Program.h"

using namespace mlir;

namespace tercet::frontend {
namespace {

/// Where an operator has the inputs of one side. Inputs past the node's last
/// are absent.
struct Side {
  unsigned elements, zeroPoint;
};
constexpr std::array<Side, 2> kIntegerSides{{{0, 2}, {1, 3}}};
constexpr std::array<Side, 2> kLinearSides{{{0, 2}, {3, 5}}};
constexpr unsigned kLeftScale = 1, kRightScale = 4, kResultScale = 6,
                   kResultZeroPoint = 7, kBias = 8;

/// Puts dimensions of size 1 after a vector, so that it broadcasts along the
/// axis that many from the end.
Tensor alignVector(Builder &builder, const Tensor &parameter, unsigned after) {
  if (parameter.getRank() != 1)
    return parameter;
  Exprs shape = parameter.shape;
  shape.append(after, 1);
  return reshape(builder, parameter, shape);
}

FailureOr<Access> accessParameter(Builder &builder, const Tensor &parameter,
                                  ArrayRef<Expr> shape, StringRef what) {
  if (failed(requireBroadcastsTo(builder, parameter, shape, what)))
    return failure();
  return accessBroadcast(builder, parameter, shape);
}

/// `elements - zeroPoint`, in the type of the sums. A vector of zero points
/// lies along the axis that has `after` others after it.
FailureOr<Tensor> center(Builder &builder, const Tensor &elements,
                         const Tensor *zeroPoint, unsigned after, Type type) {
  if (!zeroPoint)
    return convert(builder, elements, type);
  FailureOr<Access> zero =
      accessParameter(builder, alignVector(builder, *zeroPoint, after),
                      elements.shape, "a zero point");
  if (failed(zero))
    return failure();
  return generate(builder, elements.shape, type, {access(elements), *zero},
                  [&](Body &x) { return x[0].to(type) - x[1].to(type); });
}

/// Runs the operator `name`, with the node's attributes, on other inputs.
FailureOr<Tensor> apply(Builder &builder, StringRef name, const Node &node,
                        ArrayRef<Tensor> inputs) {
  Node plain{.inputs = {inputs.begin(), inputs.end()},
             .attributes = node.attributes};
  if (failed(getLowerings().at(name)(builder, plain)))
    return failure();
  return plain.outputs.front();
}

/// Vectors among the scales of the left side, and among the other parameters,
/// lie along the axes that have `afterLeft` and `afterRight` others after them.
FailureOr<Tensor> requantize(Builder &builder, const Node &node,
                             const Tensor &sums, unsigned afterLeft,
                             unsigned afterRight) {
  SmallVector<Access> inputs{access(sums)};
  for (unsigned input :
       {kLeftScale, kRightScale, kResultScale, kResultZeroPoint}) {
    FailureOr<Access> parameter = accessParameter(
        builder,
        alignVector(builder, node[input],
                    input == kLeftScale ? afterLeft : afterRight),
        sums.shape, input == kResultZeroPoint ? "a zero point" : "a scale");
    if (failed(parameter))
      return failure();
    inputs.push_back(*parameter);
  }
  Type type = node[kResultZeroPoint].type, f64 = builder.ir.getF64Type();
  return generate(builder, sums.shape, type, inputs, [&](Body &x) {
    // An f32 would round the sum, and then the product, before the result is.
    Scalar factor = x[1].widen() * x[2].widen() / x[3].widen();
    return quantize(x[0].to(f64) * factor.to(f64), &x[4], type);
  });
}

LogicalResult lowerMatMul(Builder &builder, Node &node, bool isLinear) {
  auto [left, right] = isLinear ? kLinearSides : kIntegerSides;
  Tensor a = node[left.elements], b = node[right.elements];
  if (failed(checkRank(builder, a, "A", 1, kMaxRank)) ||
      failed(checkRank(builder, b, "B", 1, kMaxRank)))
    return failure();
  // Parameters are per row and per column, so vectors become matrices.
  bool hasRows = a.getRank() > 1, hasColumns = b.getRank() > 1;
  if (!hasRows)
    a = reshape(builder, a, {1, a.shape[0]});
  b = alignVector(builder, b, 1);

  Type type = a.type.isInteger() && b.type.isInteger()
                  ? Type(builder.ir.getI32Type())
                  : builder.ir.getF32Type();
  auto rows = center(builder, a, node.find(left.zeroPoint), 1, type);
  auto columns = center(builder, b, node.find(right.zeroPoint), 0, type);
  if (failed(rows) || failed(columns))
    return failure();
  FailureOr<Tensor> result = apply(builder, "MatMul", node, {*rows, *columns});
  if (succeeded(result) && isLinear)
    result = requantize(builder, node, *result, 1, 0);
  if (failed(result))
    return failure();
  Exprs shape = result->shape;
  if (!hasRows)
    shape.erase(shape.end() - 2);
  if (!hasColumns)
    shape.pop_back();
  return node.yield(reshape(builder, *result, shape));
}

LogicalResult lowerConv(Builder &builder, Node &node, bool isLinear) {
  auto [left, right] = isLinear ? kLinearSides : kIntegerSides;
  const Tensor &x = node[left.elements], &w = node[right.elements];
  unsigned rank = x.getRank();
  if (failed(checkRank(builder, x, "X", 3, kMaxRank)) ||
      failed(checkRank(builder, w, "W", rank, rank)))
    return failure();
  const Tensor *zeroPoint = node.find(left.zeroPoint);
  for (const Tensor *one : {zeroPoint, isLinear ? &node[kLeftScale] : nullptr})
    if (one && failed(builder.sizes.requireEqual(
                   symbolic::product(one->shape), 1,
                   "the number of scales or zero points of X")))
      return failure();

  Type type = builder.ir.getI32Type();
  auto input = center(builder, x, zeroPoint, 0, type);
  auto filters = center(builder, w, node.find(right.zeroPoint), rank - 1, type);
  if (failed(input) || failed(filters))
    return failure();
  Tensors inputs{*input, *filters};
  if (const Tensor *bias = node.find(kBias))
    inputs.push_back(*bias);
  FailureOr<Tensor> sums = apply(builder, "Conv", node, inputs);
  if (failed(sums) || !isLinear)
    return node.yield(sums);
  return node.yield(requantize(builder, node, *sums, 0, rank - 2));
}

} // namespace

void addIntegerProducts(LoweringTable &table) {
  auto with = [](auto lower, bool isLinear) -> Lowering {
    return [=](Builder &builder, Node &node) {
      return lower(builder, node, isLinear);
    };
  };
  table["ConvInteger"] = with(lowerConv, /*isLinear=*/false);
  table["MatMulInteger"] = with(lowerMatMul, /*isLinear=*/false);
  table["QLinearConv"] = with(lowerConv, /*isLinear=*/true);
  table["QLinearMatMul"] = with(lowerMatMul, /*isLinear=*/true);
}

} // namespace tercet::frontend
