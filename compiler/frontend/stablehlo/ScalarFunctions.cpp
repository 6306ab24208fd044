#include "compiler/frontend/stablehlo/ScalarFunctions.h"

#include "compiler/frontend/stablehlo/Lowerings.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace tercet::frontend::stablehlo {
namespace {

using In = ArrayRef<Scalar>;

enum Kinds : uint8_t {
  kFloats = 1,
  kIntegers = 2,
  kBooleans = 4,
  kNumbers = kFloats | kIntegers,
  kBits = kIntegers | kBooleans,
  kAll = 7
};

/// Its operands have one element type, and so has its result unless `make`
/// says.
struct Entry {
  unsigned operands;
  Kinds kinds;
  ScalarFunction function;
  /// For one that reads attributes, or gives another type.
  ScalarFunction (*make)(OpReader &, Type from, Type to) = nullptr;
};

int getWidth(const Scalar &x) {
  return static_cast<int>(x.getType().getIntOrFloatBitWidth());
}

Type getIntegerLike(const Scalar &x) {
  return IntegerType::get(x.getType().getContext(), getWidth(x));
}

template <typename OpT>
Scalar inF32(In x) {
  return x[0].widen().apply<OpT>().to(x[0].getType());
}

template <typename OpT>
Scalar onBits(In x) {
  return x[0].apply<OpT>();
}

/// An amount past the width shifts everything out.
template <typename OpT>
Scalar shift(In x) {
  Scalar last = x[0].like(getWidth(x[0]) - 1),
         amount = x[1].apply<arith::MinUIOp>(last);
  Scalar shifted = x[0].apply<OpT>(amount);
  return std::is_same_v<OpT, arith::ShRSIOp>
             ? shifted
             : amount.equals(x[1]).select(shifted, 0);
}

Scalar power(In x) {
  if (x[0].isFloat())
    return x[0].widen().apply<math::PowFOp>(x[1].widen()).to(x[0].getType());
  Scalar result = x[0].like(1), square = x[0], rest = x[1];
  for (int bit = 0; bit < getWidth(rest); ++bit) {
    result = (rest & 1).equals(0).select(result, result * square);
    square = square * square;
    rest = rest.apply<arith::ShRUIOp>(rest.like(1));
  }
  return ((x[1] >= 0) | x[0].abs().equals(1)).select(result, 0);
}

Scalar sign(In x) {
  Scalar wide = x[0].widen();
  return (wide > 0)
      .select(wide.like(1), (wide < 0).select(wide.like(-1), wide))
      .to(x[0].getType());
}

ScalarFunction makeCompare(OpReader &op, Type, Type to) {
  StringRef direction = op.getText("comparison_direction");
  op.expect(
      to.isInteger(1) &&
          llvm::is_contained({"EQ", "NE", "GE", "GT", "LE", "LT"}, direction),
      "a comparison_direction, and a result of i1");
  bool isTotal = op.getText("compare_type") == "TOTALORDER";
  return [=](In in) {
    Scalar x = isTotal ? toTotalOrder(in[0]) : in[0].widen(),
           y = isTotal ? toTotalOrder(in[1]) : in[1].widen();
    if (direction == "EQ" || direction == "NE")
      return direction == "EQ" ? x.equals(y) : ~x.equals(y);
    if (direction.starts_with("G"))
      std::swap(x, y);
    return direction.ends_with("E") ? x <= y : x < y;
  };
}

ScalarFunction makeConvert(OpReader &, Type, Type to) {
  return [=](In x) {
    Scalar result = x[0].to(to);
    return x[0].isFloat() && isIndexType(to)
               ? x[0].isNaN().select(result.like(0), result)
               : result;
  };
}

ScalarFunction makeBitcast(OpReader &op, Type from, Type to) {
  op.expect(from.getIntOrFloatBitWidth() == to.getIntOrFloatBitWidth(),
            "types of one width here");
  return [=](In x) { return x[0].bitcast(to); };
}

ScalarFunction makeIsFinite(OpReader &op, Type, Type to) {
  op.expect(to.isInteger(1), "a result of i1");
  return [](In x) { return x[0].widen().abs() < HUGE_VAL; };
}

/// Rounds the fraction to even. What is then too large is infinite, and what is
/// subnormal in a narrower exponent is 0.
ScalarFunction makeReducePrecision(OpReader &op, Type from, Type to) {
  int64_t exponent = op.getInteger("exponent_bits", 1, 1),
          fraction = op.getInteger("mantissa_bits");
  op.expect(from == to && from.getIntOrFloatBitWidth() >= 16,
            "one type of at least 16 bits");
  return [=](In in) {
    int own = static_cast<int>(cast<FloatType>(from).getFPMantissaWidth()) - 1;
    Scalar x = in[0];
    if (fraction < own) {
      Scalar bits = x.bitcast(getIntegerLike(x));
      double unit = std::ldexp(1, own - static_cast<int>(fraction));
      x = ((bits + (unit / 2 - 1) +
            (bits & unit)
                .to(IntegerType::get(from.getContext(), 1))
                .to(bits.getType())) &
           -unit)
              .bitcast(from);
    }
    x = x.widen();
    if (exponent < getWidth(in[0]) - own - 1) {
      int bias = (1 << (exponent - 1)) - 1;
      Scalar size =
          (x.abs() >= std::ldexp(1, bias + 1))
              .select(x.like(HUGE_VAL),
                      (x.abs() < std::ldexp(1, 1 - bias)).select(x.like(0), x));
      x = size.apply<math::CopySignOp>(x);
    }
    return in[0].isNaN().select(in[0], x.to(from));
  };
}

Scalar add(In x) {
  return x[0].getType().isInteger(1) ? x[0] | x[1] : x[0] + x[1];
}

/// An integer quotient by zero has all bits set, and the remainder is the
/// dividend.
Scalar divide(In x) {
  return x[0].isFloat() ? x[0] / x[1]
                        : x[1].equals(0).select(x[0].like(-1), x[0] / x[1]);
}
Scalar remainder(In x) {
  return x[0].isFloat() ? x[0] % x[1]
                        : x[1].equals(0).select(x[0], x[0] % x[1]);
}

Scalar logistic(In in) {
  Scalar x = in[0].widen();
  return (x.like(1) / ((-x).apply<math::ExpOp>() + 1)).to(in[0].getType());
}

Scalar atan2(In x) {
  return x[0].widen().apply<math::Atan2Op>(x[1].widen()).to(x[0].getType());
}

const llvm::StringMap<Entry> &getEntries() {
  static const llvm::StringMap<Entry> entries = {
      {"abs", {1, kNumbers, [](In x) { return x[0].abs(); }}},
      {"add", {2, kAll, add}},
      {"and", {2, kBits, [](In x) { return x[0] & x[1]; }}},
      {"atan2", {2, kFloats, atan2}},
      {"bitcast_convert", {1, kAll, nullptr, makeBitcast}},
      {"cbrt", {1, kFloats, inF32<math::CbrtOp>}},
      {"ceil", {1, kFloats, inF32<math::CeilOp>}},
      {"chlo.acos", {1, kFloats, inF32<math::AcosOp>}},
      {"chlo.acosh", {1, kFloats, inF32<math::AcoshOp>}},
      {"chlo.asin", {1, kFloats, inF32<math::AsinOp>}},
      {"chlo.asinh", {1, kFloats, inF32<math::AsinhOp>}},
      {"chlo.atanh", {1, kFloats, inF32<math::AtanhOp>}},
      {"chlo.cosh", {1, kFloats, inF32<math::CoshOp>}},
      {"chlo.erf", {1, kFloats, inF32<math::ErfOp>}},
      {"@mhlo.erf", {1, kFloats, inF32<math::ErfOp>}},
      {"chlo.sinh", {1, kFloats, inF32<math::SinhOp>}},
      {"clamp", {3, kAll, [](In x) { return x[1].max(x[0]).min(x[2]); }}},
      {"compare", {2, kAll, nullptr, makeCompare}},
      {"convert", {1, kAll, nullptr, makeConvert}},
      {"cosine", {1, kFloats, inF32<math::CosOp>}},
      {"count_leading_zeros",
       {1, kIntegers, onBits<math::CountLeadingZerosOp>}},
      {"divide", {2, kNumbers, divide}},
      {"exponential", {1, kFloats, inF32<math::ExpOp>}},
      {"exponential_minus_one", {1, kFloats, inF32<math::ExpM1Op>}},
      {"floor", {1, kFloats, inF32<math::FloorOp>}},
      {"imag", {1, kFloats, [](In x) { return x[0].like(0); }}},
      {"is_finite", {1, kFloats, nullptr, makeIsFinite}},
      {"log", {1, kFloats, inF32<math::LogOp>}},
      {"log_plus_one", {1, kFloats, inF32<math::Log1pOp>}},
      {"logistic", {1, kFloats, logistic}},
      {"maximum", {2, kAll, [](In x) { return x[0].max(x[1]); }}},
      {"minimum", {2, kAll, [](In x) { return x[0].min(x[1]); }}},
      {"multiply", {2, kAll, [](In x) { return x[0] * x[1]; }}},
      {"negate", {1, kNumbers, [](In x) { return -x[0]; }}},
      {"not", {1, kBits, [](In x) { return ~x[0]; }}},
      {"or", {2, kBits, [](In x) { return x[0] | x[1]; }}},
      {"popcnt", {1, kIntegers, onBits<math::CtPopOp>}},
      {"power", {2, kNumbers, power}},
      {"real", {1, kFloats, [](In x) { return x[0]; }}},
      {"reduce_precision", {1, kFloats, nullptr, makeReducePrecision}},
      {"remainder", {2, kNumbers, remainder}},
      {"round_nearest_afz", {1, kFloats, inF32<math::RoundOp>}},
      {"round_nearest_even", {1, kFloats, inF32<math::RoundEvenOp>}},
      {"rsqrt", {1, kFloats, inF32<math::RsqrtOp>}},
      {"select", {3, kAll, [](In x) { return x[0].select(x[1], x[2]); }}},
      {"shift_left", {2, kIntegers, shift<arith::ShLIOp>}},
      {"shift_right_arithmetic", {2, kIntegers, shift<arith::ShRSIOp>}},
      {"shift_right_logical", {2, kIntegers, shift<arith::ShRUIOp>}},
      {"sign", {1, kNumbers, sign}},
      {"sine", {1, kFloats, inF32<math::SinOp>}},
      {"sqrt", {1, kFloats, inF32<math::SqrtOp>}},
      {"subtract", {2, kNumbers, [](In x) { return x[0] - x[1]; }}},
      {"tan", {1, kFloats, inF32<math::TanOp>}},
      {"tanh", {1, kFloats, inF32<math::TanhOp>}},
      {"xor", {2, kBits, [](In x) { return x[0] ^ x[1]; }}}};
  return entries;
}

} // namespace

bool isElementwise(StringRef key) { return getEntries().contains(key); }

SmallVector<StringRef> listElementwise() {
  return llvm::to_vector(getEntries().keys());
}

ScalarFunction readScalarFunction(OpReader &op) {
  std::string key = getKey(op.op);
  const Entry &entry = getEntries().at(key);
  auto types = llvm::map_to_vector(op.op->getOperands(), [](Value value) {
    return getElementTypeOrSelf(value);
  });
  if (!op.expect(types.size() == entry.operands,
                 Twine(entry.operands) + " operands"))
    return nullptr;
  if (key == "select") {
    op.expect(types[0].isInteger(1), "a condition of i1");
    types.erase(types.begin());
  }
  Type from = types[0], to = getElementTypeOrSelf(op.op->getResult(0));
  Kinds kind = from.isInteger(1)  ? kBooleans
               : from.isInteger() ? kIntegers
                                  : kFloats;
  op.expect(llvm::all_equal(types) && (entry.kinds & kind) &&
                (entry.make || from == to),
            "other element types");
  return entry.make ? entry.make(op, from, to) : entry.function;
}

Scalar toTotalOrder(const Scalar &x) {
  if (!x.isFloat())
    return x;
  Scalar real = getWidth(x) < 16 ? x.widen() : x,
         bits = real.bitcast(getIntegerLike(real));
  return bits ^ bits.apply<arith::ShRSIOp>(bits.like(getWidth(bits) - 1))
                    .apply<arith::ShRUIOp>(bits.like(1));
}

} // namespace tercet::frontend::stablehlo
