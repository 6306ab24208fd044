// Elementwise functions of one input, and conversions.

#include "compiler/frontend/builder/Broadcast.h"
#include "compiler/frontend/builder/Names.h"
#include "compiler/frontend/builder/Rounding.h"
#include "compiler/frontend/onnx/ops/Lowerings.h"
#include "compiler/ir/Program.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace tercet::frontend {
namespace {

template <typename OpT>
LogicalResult lowerMath(Builder &builder, Node &node) {
  return node.yield(map(builder, node[0], node[0].type, [](Body &x) {
    return x[0].widen().template apply<OpT>();
  }));
}

LogicalResult lowerErf(Builder &builder, Node &node) {
  if (isa<FloatType>(node[0].type))
    return lowerMath<math::ErfOp>(builder, node);
  // The first integer whose erf is 1 in f32. Below it, truncating gives 0.
  constexpr int kSaturated = 4;
  return node.yield(map(builder, node[0], node[0].type, [](Body &x) {
    return (x[0] / kSaturated).min(1).max(x[0].isUnsigned() ? 0 : -1);
  }));
}

Lowering unary(Scalar (*formula)(const Scalar &),
               Expr (*hostFormula)(const Expr &)) {
  return [=](Builder &builder, Node &node) {
    return node.yield(map(
        builder, node[0], node[0].type, [&](Body &x) { return formula(x[0]); },
        [&](ArrayRef<Expr> x) { return hostFormula(x[0]); }));
  };
}

LogicalResult lowerIsNaN(Builder &builder, Node &node) {
  return node.yield(map(builder, node[0], builder.ir.getI1Type(),
                        [](Body &x) { return x[0].isNaN(); }));
}

LogicalResult lowerIsInf(Builder &builder, Node &node) {
  return node.yield(map(builder, node[0], builder.ir.getI1Type(), [&](Body &x) {
    Scalar found = Scalar::constant(x.ir, x.ir.getI1Type(), 0);
    if (node.getInt("detect_positive", 1))
      found = found | x[0].widen().equals(HUGE_VAL);
    if (node.getInt("detect_negative", 1))
      found = found | x[0].widen().equals(-HUGE_VAL);
    return found;
  }));
}

LogicalResult castTo(Builder &builder, Node &node, Type type) {
  FailureOr<StringRef> mode =
      getChoice(builder, node, "round_mode", {"up", "down", "nearest"});
  if (failed(mode))
    return failure();
  if (node[0].type == type)
    return node.yield(node[0]);
  Rounding rounding{.saturate = node.getInt("saturate", 1) != 0};
  if (*mode != "up")
    rounding.mode =
        *mode == "down" ? Rounding::Mode::Down : Rounding::Mode::Nearest;
  return node.yield(map(
      builder, node[0], type,
      [&](Body &x) { return rounding.convert(x[0], type); },
      [](ArrayRef<Expr> x) { return x[0]; }));
}

FailureOr<Type> getTargetType(Builder &builder, const Node &node) {
  return getElementType(builder.ir.getLoc(), node.getInt("to", 0),
                        "the result");
}

LogicalResult lowerCast(Builder &builder, Node &node) {
  FailureOr<Type> type = getTargetType(builder, node);
  if (failed(type))
    return failure();
  return castTo(builder, node, *type);
}

LogicalResult lowerCastLike(Builder &builder, Node &node) {
  return castTo(builder, node, node[1].type);
}

LogicalResult lowerBitCast(Builder &builder, Node &node) {
  FailureOr<Type> type = getTargetType(builder, node);
  if (failed(type))
    return failure();
  if (getStorageBits(*type) != getStorageBits(node[0].type) ||
      type->isInteger(2) != node[0].type.isInteger(2))
    return builder.error() << getTypeName(node[0].type) << " and "
                           << getTypeName(*type) << " differ in width";
  return node.yield(map(builder, node[0], *type, [&](Body &x) {
    Type byte = x.ir.getI8Type();
    Scalar bits = node[0].type.isInteger(1) ? x[0].to(byte) : x[0];
    return bits.bitcast(type->isInteger(1) ? byte : *type);
  }));
}

LogicalResult lowerIdentity(Builder &, Node &node) {
  return node.yield(node[0]);
}

LogicalResult lowerDropout(Builder &builder, Node &node) {
  if (const Tensor *mode = node.find(2)) {
    FailureOr<Expr> training = builder.readInteger(*mode, "training_mode");
    FailureOr<Scalar> ratio =
        node.find(1)
            ? builder.readScalar(node[1], "ratio")
            : Scalar::constant(builder.ir, builder.ir.getF32Type(), 0.5);
    if (failed(training) || failed(ratio))
      return failure();
    Expr keepsAll = builder.toSize(ratio->equals(0));
    if (failed(builder.sizes.require(
            either(negation(*training), equal(keepsAll, 1)),
            "random dropout is not supported; export for inference")))
      return failure();
  }
  node.outputs = {node[0],
                  builder.createFilled(
                      node[0].shape,
                      Scalar::constant(builder.ir, builder.ir.getI1Type(), 1))};
  return success();
}

} // namespace

void addUnaryOps(LoweringTable &table) {
  table["Acos"] = lowerMath<math::AcosOp>;
  table["Acosh"] = lowerMath<math::AcoshOp>;
  table["Asin"] = lowerMath<math::AsinOp>;
  table["Asinh"] = lowerMath<math::AsinhOp>;
  table["Atan"] = lowerMath<math::AtanOp>;
  table["Atanh"] = lowerMath<math::AtanhOp>;
  table["Ceil"] = lowerMath<math::CeilOp>;
  table["Cos"] = lowerMath<math::CosOp>;
  table["Cosh"] = lowerMath<math::CoshOp>;
  table["Erf"] = lowerErf;
  table["Exp"] = lowerMath<math::ExpOp>;
  table["Floor"] = lowerMath<math::FloorOp>;
  table["Log"] = lowerMath<math::LogOp>;
  table["Round"] = lowerMath<math::RoundEvenOp>;
  table["Sin"] = lowerMath<math::SinOp>;
  table["Sinh"] = lowerMath<math::SinhOp>;
  table["Sqrt"] = lowerMath<math::SqrtOp>;
  table["Tan"] = lowerMath<math::TanOp>;
  table["Tanh"] = lowerMath<math::TanhOp>;

  table["Abs"] = unary([](const Scalar &x) { return x.abs(); },
                       [](const Expr &x) { return max(x, -x); });
  table["Neg"] = unary([](const Scalar &x) { return -x; },
                       [](const Expr &x) { return -x; });
  table["Not"] = unary([](const Scalar &x) { return ~x; }, symbolic::negation);
  table["BitwiseNot"] = unary([](const Scalar &x) { return ~x; },
                              [](const Expr &x) { return -x - 1; });
  table["Sign"] = unary(
      [](const Scalar &x) {
        return (x > 0).select(x.like(1), (x < 0).select(x.like(-1), x));
      },
      [](const Expr &x) { return min(max(x, -1), 1); });

  table["IsInf"] = lowerIsInf;
  table["IsNaN"] = lowerIsNaN;
  table["BitCast"] = lowerBitCast;
  table["Cast"] = lowerCast;
  table["CastLike"] = lowerCastLike;
  table["Dropout"] = lowerDropout;
  table["Identity"] = lowerIdentity;
}

} // namespace tercet::frontend
