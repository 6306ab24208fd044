// Activation functions. NaN gives NaN, and large inputs do not overflow.

#include "compiler/frontend/builder/Broadcast.h"
#include "compiler/frontend/onnx/ops/Lowerings.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/Support/MathExtras.h"

using namespace mlir;

namespace tercet::frontend {
namespace {

/// 16-bit floats are computed in f32 and rounded once.
Lowering activation(Scalar (*formula)(const Scalar &, const Node &)) {
  return [=](Builder &builder, Node &node) {
    return node.yield(map(builder, node[0], node[0].type, [&](Body &x) {
      return formula(x[0].widen(), node);
    }));
  };
}

Scalar relu(const Scalar &x, const Node &) { return x.max(0); }

Scalar reciprocal(const Scalar &x, const Node &) { return x.like(1) / x; }

Scalar sigmoid(const Scalar &x, const Node &) {
  return x.like(1) / ((-x).apply<math::ExpOp>() + 1);
}

Scalar swish(const Scalar &x, const Node &node) {
  return x * sigmoid(x * node.getFloat("alpha", 1), node);
}

Scalar softplus(const Scalar &x, const Node &) {
  return x.max(0) + (-x.abs()).apply<math::ExpOp>().apply<math::Log1pOp>();
}

Scalar mish(const Scalar &x, const Node &node) {
  return x * softplus(x, node).apply<math::TanhOp>();
}

Scalar softsign(const Scalar &x, const Node &) { return x / (x.abs() + 1); }

Scalar hardSigmoid(const Scalar &x, const Node &node) {
  return (x * node.getFloat("alpha", 0.2F) + node.getFloat("beta", 0.5F))
      .min(1)
      .max(0);
}

Scalar hardSwish(const Scalar &x, const Node &) {
  return x * (x * (1.0 / 6) + 0.5).min(1).max(0);
}

Scalar leakyRelu(const Scalar &x, const Node &node) {
  return (x < 0).select(x * node.getFloat("alpha", 0.01F), x);
}

Scalar thresholdedRelu(const Scalar &x, const Node &node) {
  return (x <= node.getFloat("alpha", 1)).select(x.like(0), x);
}

Scalar shrink(const Scalar &given, const Node &node) {
  Scalar x = given.isFloat()
                 ? given
                 : given.to(Float64Type::get(given.getType().getContext()));
  float lambda = node.getFloat("lambd", 0.5F), bias = node.getFloat("bias", 0);
  return (x < -lambda).select(x + bias, (x > lambda).select(x - bias, 0));
}

Scalar elu(const Scalar &x, const Node &node) {
  return (x < 0).select(x.apply<math::ExpM1Op>() * node.getFloat("alpha", 1),
                        x);
}

Scalar celu(const Scalar &x, const Node &node) {
  float alpha = node.getFloat("alpha", 1);
  return (x < 0).select((x / alpha).apply<math::ExpM1Op>() * alpha, x);
}

Scalar selu(const Scalar &x, const Node &node) {
  float alpha = node.getFloat("alpha", 1.67326319217681884765625F);
  float gamma = node.getFloat("gamma", 1.05070102214813232421875F);
  return (x < 0).select(x.apply<math::ExpM1Op>() * alpha, x) * gamma;
}

LogicalResult lowerGelu(Builder &builder, Node &node) {
  FailureOr<StringRef> form =
      getChoice(builder, node, "approximate", {"none", "tanh"});
  if (failed(form))
    return failure();
  return node.yield(map(builder, node[0], node[0].type, [&](Body &body) {
    Scalar x = body[0].widen();
    Scalar step = *form == "none"
                      ? (x * llvm::numbers::inv_sqrt2).apply<math::ErfOp>()
                      : ((x + x * x * x * 0.044715) *
                         (llvm::numbers::sqrt2 * llvm::numbers::inv_sqrtpi))
                            .apply<math::TanhOp>();
    return x * 0.5 * (step + 1);
  }));
}

LogicalResult lowerPRelu(Builder &builder, Node &node) {
  if (failed(requireBroadcastsTo(builder, node[1], node[0].shape, "slope")))
    return failure();
  return node.yield(generate(
      builder, node[0].shape, node[0].type,
      {access(node[0]), accessBroadcast(builder, node[1], node[0].shape)},
      [](Body &x) { return (x[0] < 0).select(x[0] * x[1], x[0]); }));
}

LogicalResult lowerClip(Builder &builder, Node &node) {
  bool hasMin = node.find(1), hasMax = node.find(2);
  return node.yield(map(
      builder, node.getPresentInputs(), node[0].type,
      [&](Body &x) {
        Scalar raised = hasMin ? x[0].max(x[1]) : x[0];
        return hasMax ? raised.min(x[hasMin ? 2 : 1]) : raised;
      },
      [&](ArrayRef<Expr> x) {
        Expr raised = hasMin ? max(x[0], x[1]) : x[0];
        return hasMax ? min(raised, x.back()) : raised;
      }));
}

} // namespace

void addActivations(LoweringTable &table) {
  table["Celu"] = activation(celu);
  table["Clip"] = lowerClip;
  table["Elu"] = activation(elu);
  table["Gelu"] = lowerGelu;
  table["HardSigmoid"] = activation(hardSigmoid);
  table["HardSwish"] = activation(hardSwish);
  table["LeakyRelu"] = activation(leakyRelu);
  table["Mish"] = activation(mish);
  table["PRelu"] = lowerPRelu;
  table["Reciprocal"] = activation(reciprocal);
  table["Relu"] = activation(relu);
  table["Selu"] = activation(selu);
  table["Shrink"] = activation(shrink);
  table["Sigmoid"] = activation(sigmoid);
  table["Softplus"] = activation(softplus);
  table["Softsign"] = activation(softsign);
  table["Swish"] = activation(swish);
  table["ThresholdedRelu"] = activation(thresholdedRelu);
}

} // namespace tercet::frontend
