// Scalar arithmetic in full: every op of `arith` and `math`, in types that no
// tensor has too. Back ends expand many of these into code of their own.

#include "fuzz/generator/Steps.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace tercet::fuzz {
namespace {

constexpr std::array kFloatFunctions = {
    "math.absf",  "math.acos",  "math.acosh", "math.asin",      "math.asinh",
    "math.atan",  "math.atanh", "math.cbrt",  "math.ceil",      "math.cos",
    "math.cosh",  "math.erf",   "math.erfc",  "math.exp",       "math.exp2",
    "math.expm1", "math.floor", "math.log",   "math.log10",     "math.log1p",
    "math.log2",  "math.round", "math.rsqrt", "math.roundeven", "math.sin",
    "math.sinh",  "math.sqrt",  "math.tan",   "math.tanh",      "math.trunc"};
constexpr std::array kFloatOperators = {
    "arith.addf",     "arith.subf",     "arith.mulf",    "arith.divf",
    "arith.remf",     "arith.maxnumf",  "arith.minnumf", "math.atan2",
    "arith.maximumf", "arith.minimumf", "math.copysign", "math.powf"};
constexpr std::array kFloatTests = {"math.isnan", "math.isinf", "math.isfinite",
                                    "math.isnormal"};
constexpr std::array kIntegerFunctions = {"math.absi", "math.ctlz", "math.cttz",
                                          "math.ctpop"};
constexpr std::array kIntegerOperators = {
    "arith.addi",      "arith.subi",      "arith.muli",       "arith.andi",
    "arith.ori",       "arith.xori",      "arith.maxsi",      "arith.maxui",
    "arith.minsi",     "arith.minui",     "arith.divsi",      "arith.divui",
    "arith.ceildivsi", "arith.ceildivui", "arith.floordivsi", "arith.remsi",
    "arith.remui",     "math.ipowi"};
constexpr std::array kShifts = {"arith.shli", "arith.shrsi", "arith.shrui"};

Value makeNumber(Builder &b, Type type, int64_t number) {
  if (isa<FloatType>(type))
    return b.create<arith::ConstantOp>(
        b.getFloatAttr(type, static_cast<double>(number)));
  return b.create<arith::ConstantOp>(b.getIntegerAttr(
      type, APInt(type.getIntOrFloatBitWidth(), number, /*isSigned=*/true,
                  /*implicitTrunc=*/true)));
}

/// Scales `x`, for some values of `choice`. Functions take other paths for
/// arguments that are far from 1.
Value moveFar(Builder &b, Value x, size_t choice) {
  constexpr std::array kExponents = {3, 5, 12, -12, 30, -30, 100, -130};
  if (choice % 3 != 2 || x.getType().getIntOrFloatBitWidth() < 32)
    return x;
  double factor = std::ldexp(1, kExponents[choice / 3 % kExponents.size()]);
  return b.create<arith::MulFOp>(
      x, b.create<arith::ConstantOp>(b.getFloatAttr(x.getType(), factor)));
}

/// Gives `x` a range that the compiler can prove, for some values of `choice`.
/// Back ends then compute in fewer bits.
Value confine(Builder &b, Value x, int64_t choice) {
  Type type = x.getType();
  switch (choice % 8) {
  case 5:
    return b.create<arith::MaxSIOp>(x, makeNumber(b, type, 1));
  case 6:
    return b.create<arith::AndIOp>(x, makeNumber(b, type, 127));
  case 7:
    return b.create<arith::ShRUIOp>(
        x, makeNumber(b, type, type.getIntOrFloatBitWidth() / 2));
  default:
    return x;
  }
}

Value computeFloat(Draft &draft, Value x, Value y) {
  Builder &b = draft.b;
  Choices &choose = draft.choose;
  constexpr int64_t kKinds = 10;
  int64_t choice = choose.below(25 * kKinds);
  x = moveFar(b, x, choice / kKinds);
  switch (choice % kKinds) {
  case 0:
  case 1:
    return apply(draft, choose.among(kFloatOperators), {x, y});
  case 2:
    if (StringRef name = choose.among(kFloatOperators); choice % 3 != 0)
      return apply(draft, name, {x, y});
    // Only a large power shows how precise its logarithm is.
    return b.create<math::PowFOp>(
        b.create<math::AbsFOp>(y),
        b.create<arith::MulFOp>(x, makeNumber(b, x.getType(), 16)));
  case 3:
    return b.create<arith::SelectOp>(
        b.create<arith::CmpFOp>(
            static_cast<arith::CmpFPredicate>(choose.below(16)), x, y),
        y, b.create<arith::NegFOp>(x));
  case 4: {
    Operation *test =
        b.create(b.getLoc(), b.getStringAttr(choose.among(kFloatTests)), x,
                 b.getI1Type());
    return b.create<arith::SelectOp>(test->getResult(0), y, x);
  }
  case 5:
    if (choose.oneIn(2))
      return b.create<math::FmaOp>(x, y, x);
    return b.create<math::FPowIOp>(x, convert(draft, y, b.getI32Type()));
  default:
    return apply(draft, choose.among(kFloatFunctions), x);
  }
}

/// `y / (1 + e^-x)` in f32, or a form near it. Vulkan estimates these where
/// they are then rounded to 16 bits.
Value computeLogistic(Draft &draft, Value x, Value y) {
  Builder &b = draft.b;
  Type type = b.getF32Type();
  x = convert(draft, x, type);
  y = convert(draft, y, type);
  Value one = makeNumber(b, type, 1);
  Value sum =
      b.create<arith::AddFOp>(b.create<math::ExpOp>(b.create<arith::NegFOp>(x)),
                              draft.choose.among({one, one, y}));
  Value quotient = b.create<arith::DivFOp>(draft.choose.among({one, y}), sum);
  return draft.choose.oneIn(2)
             ? quotient
             : b.create<arith::MulFOp>(quotient, draft.choose.among({x, y}));
}

Value computeInteger(Draft &draft, Value x, Value y) {
  Builder &b = draft.b;
  Choices &choose = draft.choose;
  Type type = x.getType();
  constexpr int64_t kKinds = 8;
  int64_t choice = choose.below(32 * kKinds);
  x = confine(b, x, choice / kKinds / 4);
  y = confine(b, y, choice / kKinds);
  switch (choice % kKinds) {
  case 4:
    return apply(draft, choose.among(kIntegerFunctions), x);
  case 5: {
    // A shift by the width or more is unspecified.
    Value width = makeNumber(b, type, type.getIntOrFloatBitWidth());
    return apply(draft, choose.among(kShifts),
                 {x, b.create<arith::RemUIOp>(y, width)});
  }
  case 6:
    return b.create<arith::SelectOp>(
        b.create<arith::CmpIOp>(
            static_cast<arith::CmpIPredicate>(choose.below(10)), x, y),
        y, b.create<arith::SubIOp>(x, y));
  case 7: {
    Operation *wide =
        choose.oneIn(3) ? b.create<arith::AddUIExtendedOp>(x, y)
        : choose.oneIn(2)
            ? b.create<arith::MulSIExtendedOp>(x, y)
            : b.create<arith::MulUIExtendedOp>(x, y).getOperation();
    return b.create<arith::XOrIOp>(wide->getResult(0),
                                   convert(draft, wide->getResult(1), type));
  }
  default:
    return apply(draft, choose.among(kIntegerOperators), {x, y});
  }
}

/// Unlike `convert`, it goes straight from a float to an integer of any width.
Value cast(Draft &draft, Value x, Type to) {
  Builder &b = draft.b;
  bool isSigned = !draft.choose.oneIn(3);
  if (!isa<FloatType>(x.getType()) || !to.isInteger() ||
      to.getIntOrFloatBitWidth() < 16)
    return convert(draft, x, to, isSigned);
  if (x.getType().getIntOrFloatBitWidth() < 32)
    x = convert(draft, x, b.getF32Type());
  // Exponents that are large for the integer.
  int64_t exponent = std::min<int64_t>(to.getIntOrFloatBitWidth() - 9, 100);
  auto make = [&](double number) -> Value {
    return b.create<arith::ConstantOp>(b.getFloatAttr(x.getType(), number));
  };
  x = b.create<arith::MaxNumFOp>(x, make(isSigned ? -100 : 0));
  x = b.create<arith::MinNumFOp>(x, make(100));
  x = b.create<arith::MulFOp>(
      x, make(std::ldexp(1, static_cast<int>(draft.choose.below(exponent)))));
  return isSigned ? Value(b.create<arith::FPToSIOp>(to, x))
                  : b.create<arith::FPToUIOp>(to, x);
}

Type chooseWorkingType(Draft &draft, Type element) {
  Builder &b = draft.b;
  // The narrowest types lack the constants that a formula uses.
  if (element.getIntOrFloatBitWidth() < 8 ||
      (isa<FloatType>(element) && element.getIntOrFloatBitWidth() == 8))
    element = element.isInteger() ? Type(b.getI8Type()) : b.getF32Type();
  return draft.choose.among<Type>(
      {element, element, element, b.getF32Type(), b.getF64Type(),
       b.getF64Type(), b.getF16Type(), b.getI32Type(), b.getI64Type(),
       b.getIntegerType(128), b.getIntegerType(24), b.getIntegerType(48)});
}

} // namespace

Node addFormula(Draft &draft, Node x) {
  if (draft.mayFail)
    return addBinary(draft, x);
  Builder &b = draft.b;
  Choices &choose = draft.choose;
  Type element = x.getElement(), type = chooseWorkingType(draft, element);
  Node other = draft.obtain(element, x.dims);
  return draft.map(
      {draft.whole(x), draft.whole(other)}, element, x.dims,
      [&](ValueRange in) {
        if ((element.isF16() || element.isBF16()) && choose.oneIn(2))
          return convert(draft, computeLogistic(draft, in[0], in[1]), element);
        Values known = {cast(draft, in[1], type), cast(draft, in[0], type)};
        for (int64_t ops = 1 + choose.below(3); ops > 0; --ops) {
          Value y =
              choose.oneIn(4)
                  ? makeNumber(b, type, choose.among({2, 0, 1, -1, 7, 16}))
                  : choose.among(known);
          known.push_back(type.isInteger()
                              ? computeInteger(draft, known.back(), y)
                              : computeFloat(draft, known.back(), y));
        }
        Value result = known.back();
        // The high half would otherwise be cut off unseen.
        if (type.isInteger(128) && element.isInteger())
          result = b.create<arith::AddIOp>(
              result,
              b.create<arith::ShRUIOp>(result, makeNumber(b, type, 64)));
        return convert(draft, result, element, !choose.oneIn(3));
      });
}

} // namespace tercet::fuzz
