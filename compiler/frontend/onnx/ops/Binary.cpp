// Elementwise operators that broadcast several inputs.

#include "compiler/frontend/builder/Broadcast.h"
#include "compiler/frontend/builder/Means.h"
#include "compiler/frontend/onnx/ops/Lowerings.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace tercet::frontend {
namespace {

using ScalarFunction = Scalar (*)(const Scalar &, const Scalar &);
using HostFunction = Expr (*)(const Expr &, const Expr &);

FailureOr<Tensor> mapPair(Builder &builder, const Tensor &lhs,
                          const Tensor &rhs, Type type, ScalarFunction function,
                          HostFunction hostFunction) {
  return map(
      builder, {lhs, rhs}, type, [&](Body &x) { return function(x[0], x[1]); },
      [&](ArrayRef<Expr> x) -> std::optional<Expr> {
        if (!hostFunction)
          return std::nullopt;
        return hostFunction(x[0], x[1]);
      });
}

/// Folds two inputs, or any number, from the left.
Lowering arithmetic(ScalarFunction function,
                    HostFunction hostFunction = nullptr) {
  return [=](Builder &builder, Node &node) {
    FailureOr<Tensor> result = node[0];
    for (unsigned i = 1; i < node.inputs.size() && succeeded(result); ++i)
      result = mapPair(builder, *result, node[i], node[0].type, function,
                       hostFunction);
    return node.yield(result);
  };
}

Lowering comparison(ScalarFunction function, HostFunction hostFunction) {
  return [=](Builder &builder, Node &node) {
    return node.yield(mapPair(builder, node[0], node[1], builder.ir.getI1Type(),
                              function, hostFunction));
  };
}

/// 16-bit floats are added in f32, where no partial sum overflows.
Scalar addAll(Body &x, size_t count) {
  Scalar sum = x[0].widen();
  for (unsigned i = 1; i < count; ++i)
    sum = sum + x[i].widen();
  return sum;
}

LogicalResult lowerSum(Builder &builder, Node &node) {
  return node.yield(
      map(builder, node.getPresentInputs(), node[0].type,
          [&](Body &x) { return addAll(x, node.inputs.size()); }));
}

LogicalResult lowerMean(Builder &builder, Node &node) {
  return node.yield(
      map(builder, node.getPresentInputs(), node[0].type, [&](Body &x) {
        return average(x.getInputs().take_front(node.inputs.size()));
      }));
}

/// Rounds towards zero, and gives 0 for a divisor of 0, as a kernel does.
Expr divide(const Expr &dividend, const Expr &divisor) {
  auto getSign = [](const Expr &x) { return 1 - 2 * less(x, 0); };
  Expr magnitude = max(divisor * getSign(divisor), 1);
  return select(equal(divisor, 0), 0,
                floorDiv(dividend * getSign(dividend), magnitude) *
                    getSign(dividend) * getSign(divisor));
}

LogicalResult lowerMod(Builder &builder, Node &node) {
  bool followsDividend = node.getInt("fmod", 0);
  if (!followsDividend && isa<FloatType>(node[0].type))
    return builder.error() << "fmod must be 1 for floats";
  return node.yield(map(
      builder, {node[0], node[1]}, node[0].type,
      [&](Body &x) {
        Scalar rest = x[0].widen() % x[1].widen();
        if (followsDividend || rest.isUnsigned())
          return rest;
        Scalar opposed = ~rest.equals(0) & ((rest ^ x[1]) < 0);
        return opposed.select(rest + x[1], rest);
      },
      [&](ArrayRef<Expr> x) {
        Expr rest = select(equal(x[1], 0), 0, x[0] - divide(x[0], x[1]) * x[1]);
        Expr opposed = either(both(less(rest, 0), less(0, x[1])),
                              both(less(0, rest), less(x[1], 0)));
        return followsDividend ? rest : rest + opposed * x[1];
      }));
}

std::optional<double> getConstantExponent(const Tensor &tensor) {
  if (auto real = dyn_cast_if_present<FloatAttr>(tensor.getSplat()))
    return real.getValueAsDouble();
  if (tensor.elements && tensor.elements->size() == 1)
    if (std::optional<int64_t> integer = tensor.elements->front().getInt64())
      return static_cast<double>(*integer);
  return std::nullopt;
}

/// Exact, and wrapping like multiplication. math.ipowi is neither vectorised
/// nor defined for 0 to a negative power.
Scalar raiseInteger(Scalar base, const Scalar &exponent) {
  Scalar isNegative = exponent < 0;
  Scalar isUnit = base.abs().equals(1);
  Scalar result = base.like(1);
  unsigned width = exponent.getType().getIntOrFloatBitWidth();
  for (unsigned bit = 0; bit < width; ++bit) {
    Scalar isSet = exponent.apply<arith::ShRUIOp>(exponent.like(bit)) & 1;
    result = isSet.equals(1).select(result * base, result);
    base = base * base;
  }
  return (isNegative & ~isUnit).select(result.like(0), result);
}

/// Truncates the power. No device's `pow` is exact, and truncating would turn
/// 8.999... into 8, so the powers that are whole numbers are found otherwise.
Scalar raiseToReal(const Scalar &base, const Scalar &exponent) {
  // A float is a binary fraction, and no finer root of 64 bits is whole.
  constexpr double kFinestRoot = 32, kPowError = 0x1p-49;
  auto isWhole = [](const Scalar &x) {
    return x.apply<math::FloorOp>().equals(x);
  };
  Scalar real = base.to(exponent.getType()).apply<math::PowFOp>(exponent);
  Scalar nearest = real.apply<math::RoundEvenOp>();
  Scalar isExactRoot = isWhole(exponent * kFinestRoot) &
                       ((real - nearest).abs() <= nearest.abs() * kPowError);
  Scalar rounded = isExactRoot.select(nearest, real).to(base.getType());
  // Past 2^53, f64 cannot hold the power at all.
  Type byte = IntegerType::get(base.getType().getContext(), 8);
  double limit = std::ldexp(1, base.getType().getIntOrFloatBitWidth() - 1);
  Scalar isProduct = isWhole(exponent) & (exponent >= 0) & (exponent < 64) &
                     (real.abs() < limit * (1 - kPowError));
  return isProduct.select(raiseInteger(base, exponent.to(byte)), rounded);
}

LogicalResult lowerPow(Builder &builder, Node &node) {
  constexpr double kMaxUnrolledExponent = 8;
  std::optional<double> exponent = getConstantExponent(node[1]);
  bool isSmall = exponent && *exponent >= 0 &&
                 *exponent <= kMaxUnrolledExponent &&
                 *exponent == std::trunc(*exponent);
  return node.yield(
      map(builder, {node[0], node[1]}, node[0].type, [&](Body &x) {
        Scalar base = x[0].widen();
        if (isSmall) {
          Scalar result = *exponent == 0 ? base.like(1) : base;
          for (int count = 1; count < *exponent; ++count)
            result = result * base;
          return result;
        }
        if (!base.isFloat() && !x[1].isFloat())
          return raiseInteger(base, x[1]);
        if (!base.isFloat())
          return raiseToReal(base, x[1].to(x.ir.getF64Type()));
        return base.apply<math::PowFOp>(x[1].to(base.getType()));
      }));
}

LogicalResult lowerBitShift(Builder &builder, Node &node) {
  FailureOr<StringRef> direction =
      getChoice(builder, node, "direction", {"LEFT", "RIGHT"});
  if (failed(direction))
    return failure();
  return node.yield(
      map(builder, {node[0], node[1]}, node[0].type, [&](Body &x) {
        Scalar shifted = *direction == "LEFT"
                             ? x[0].apply<arith::ShLIOp>(x[1])
                             : x[0].apply<arith::ShRUIOp>(x[1]);
        return (x[1] < node[0].type.getIntOrFloatBitWidth())
            .select(shifted, 0.0);
      }));
}

LogicalResult lowerWhere(Builder &builder, Node &node) {
  return node.yield(map(
      builder, node.getPresentInputs(), node[1].type,
      [](Body &x) { return x[0].select(x[1], x[2]); },
      [](ArrayRef<Expr> x) { return select(x[0], x[1], x[2]); }));
}

} // namespace

void addBinaryOps(LoweringTable &table) {
  auto add = [](const auto &x, const auto &y) { return x + y; };
  auto subtract = [](const auto &x, const auto &y) { return x - y; };
  auto multiply = [](const auto &x, const auto &y) { return x * y; };
  table["Add"] = arithmetic(add, add);
  table["Sub"] = arithmetic(subtract, subtract);
  table["Mul"] = arithmetic(multiply, multiply);
  table["Div"] = arithmetic([](auto &x, auto &y) { return x / y; }, divide);
  table["Min"] =
      arithmetic([](auto &x, auto &y) { return x.min(y); }, symbolic::min);
  table["Max"] =
      arithmetic([](auto &x, auto &y) { return x.max(y); }, symbolic::max);

  auto bitAnd = [](auto &x, auto &y) { return x & y; };
  auto bitOr = [](auto &x, auto &y) { return x | y; };
  auto bitXor = [](auto &x, auto &y) { return x ^ y; };
  table["And"] = arithmetic(bitAnd, symbolic::both);
  table["Or"] = arithmetic(bitOr, symbolic::either);
  table["Xor"] = arithmetic(
      bitXor, [](auto &x, auto &y) { return negation(equal(x, y)); });
  table["BitwiseAnd"] = arithmetic(bitAnd);
  table["BitwiseOr"] = arithmetic(bitOr);
  table["BitwiseXor"] = arithmetic(bitXor);

  table["Equal"] =
      comparison([](auto &x, auto &y) { return x.equals(y); }, symbolic::equal);
  table["Less"] =
      comparison([](auto &x, auto &y) { return x < y; }, symbolic::less);
  table["LessOrEqual"] =
      comparison([](auto &x, auto &y) { return x <= y; }, symbolic::lessEqual);
  table["Greater"] = comparison([](auto &x, auto &y) { return x > y; },
                                [](auto &x, auto &y) { return less(y, x); });
  table["GreaterOrEqual"] =
      comparison([](auto &x, auto &y) { return x >= y; },
                 [](auto &x, auto &y) { return lessEqual(y, x); });

  table["BitShift"] = lowerBitShift;
  table["Mean"] = lowerMean;
  table["Mod"] = lowerMod;
  table["Pow"] = lowerPow;
  table["Sum"] = lowerSum;
  table["Where"] = lowerWhere;
}

} // namespace tercet::frontend
