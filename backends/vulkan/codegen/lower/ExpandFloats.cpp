#include "backends/vulkan/codegen/floats/Functions.h"
#include "backends/vulkan/codegen/floats/Routine.h"
#include "backends/vulkan/codegen/lower/Passes.h"
#include "compiler/ir/ValueSet.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVDialect.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tercet::vulkan {
#define GEN_PASS_DEF_EXPANDFLOATS
#include "backends/vulkan/codegen/lower/Passes.h.inc"

namespace {

using ieee::Rounding;

Real getReciprocalRoot(Real x) {
  return ieee::divide(x.like(1), ieee::squareRoot(x));
}

const llvm::StringMap<Real (*)(Real)> &getFunctions() {
  static const llvm::StringMap<Real (*)(Real)> table = {
      {"acos", functions::acos},    {"acosh", functions::acosh},
      {"asin", functions::asin},    {"asinh", functions::asinh},
      {"atan", functions::atan},    {"atanh", functions::atanh},
      {"cbrt", functions::cbrt},    {"cos", functions::cos},
      {"cosh", functions::cosh},    {"erf", functions::erf},
      {"erfc", functions::erfc},    {"exp", functions::exp},
      {"exp2", functions::exp2},    {"expm1", functions::expm1},
      {"log", functions::log},      {"log10", functions::log10},
      {"log1p", functions::log1p},  {"log2", functions::log2},
      {"rsqrt", getReciprocalRoot}, {"sin", functions::sin},
      {"sinh", functions::sinh},    {"tan", functions::tan},
      {"tanh", functions::tanh}};
  return table;
}

/// By squaring, and then the reciprocal for a negative exponent.
Real raise(Real base, Bits exponent) {
  Builder &b = base.getBuilder();
  Value isNegative = exponent.isBelowSigned(0);
  auto step = [&](Index, ValueRange before) {
    Real power(b, before[0]), square(b, before[1]);
    Bits rest(b, before[2]);
    return Values{ieee::multiply(power, square).onlyIf(rest.resize(1), power),
                  ieee::multiply(square, square), rest >> 1};
  };
  Real power(b, forRange(b, 0, exponent.getWidth(), 1,
                         Values{base.like(1), base,
                                (-exponent).onlyIf(isNegative, exponent)},
                         step)[0]);
  return ieee::divide(base.like(1), power).onlyIf(isNegative, power);
}

/// Whether flushing subnormal numbers could change a sum or a product.
bool mayFlush(Operation *op, ValueSets &sets) {
  FloatFields fields(op->getResult(0).getType());
  int least = 1 - fields.bias;
  ValueSet x = sets.get({op->getOperand(0)});
  ValueSet y = sets.get({op->getOperand(1)});
  if (isa<arith::MulFOp>(op))
    return std::min({x.quantum, y.quantum, x.quantum + y.quantum}) < least;
  double large = std::ldexp(1, least + fields.fraction + 3);
  auto isLarge = [&](const ValueSet &set) {
    return set.least >= large || set.most <= -large;
  };
  return std::min(x.quantum, y.quantum) < least && !isLarge(x) && !isLarge(y);
}

/// The device's own conversion is exact, or rounds as it is asked to.
Value convertInteger(Builder &b, Operation *op) {
  Value integer = op->getOperand(0);
  Type type = op->getResult(0).getType();
  bool isSigned = isa<arith::SIToFPOp>(op);
  unsigned width = integer.getType().getIntOrFloatBitWidth();
  if (type.getIntOrFloatBitWidth() >= 32 && width <= 32)
    return {};
  if (width > 24)
    return ieee::fromInteger(b, integer, isSigned, type);
  Value exact = b.create<arith::SIToFPOp>(
      b.getF32Type(), Bits(b, integer).resize(32, isSigned));
  return ieee::convert({b, exact}, type);
}

Value callFunction(Builder &b, Operation *op) {
  StringRef name = op->getName().stripDialect();
  auto *function = getFunctions().lookup(name);
  if (!function && !isa<math::Atan2Op, math::FPowIOp, math::PowFOp>(op))
    return {};
  return callRoutine(b, name, op->getResult(0).getType(), op->getOperands(),
                     [&](ValueRange given) -> Value {
                       Real x(b, given[0]), y(b, given.back());
                       if (function)
                         return function(x);
                       if (isa<math::FPowIOp>(op))
                         return raise(x, Bits(b, given[1]));
                       return isa<math::PowFOp>(op) ? functions::pow(x, y)
                                                    : functions::atan2(x, y);
                     });
}

/// By the device's own instruction. An f16 stays in the low half of a word.
/// Null for any other op.
Value convertHalf(Builder &b, Operation *op) {
  Value from = op->getOperand(0);
  Type to = op->getResult(0).getType(), half = b.getF16Type();
  Type pair = VectorType::get(2, half);
  if (isa<arith::ExtFOp>(op) && from.getType() == half && to.isF32())
    return b.create<spirv::FConvertOp>(
        to, b.create<spirv::CompositeExtractOp>(
                b.create<spirv::BitcastOp>(pair, Bits(b, from).resize(32)), 0));
  if (!isa<arith::TruncFOp>(op) || !from.getType().isF32() || to != half)
    return {};
  Value rounded = b.create<spirv::FConvertOp>(half, from);
  Value word = b.create<spirv::BitcastOp>(
      b.getI32Type(),
      b.create<spirv::CompositeConstructOp>(pair, Values{rounded, rounded}));
  return Bits(b, word).resize(16).as(half);
}

/// Null if the op can stay.
Value expand(Builder &b, Operation *operation) {
  Real x(b, operation->getOperand(0));
  Real y(b, operation->getOperand(operation->getNumOperands() > 1));
  Type type = operation->getResult(0).getType();
  auto rounder = [&](Rounding rounding) {
    return [&, rounding](auto) { return ieee::roundToWhole(x, rounding); };
  };
  return TypeSwitch<Operation *, Value>(operation)
      .Case([&](arith::AddFOp) { return ieee::add(x, y); })
      .Case([&](arith::SubFOp) { return ieee::add(x, -y); })
      .Case([&](arith::MulFOp) { return ieee::multiply(x, y); })
      .Case([&](arith::DivFOp) { return ieee::divide(x, y); })
      .Case([&](arith::RemFOp) { return ieee::remainder(x, y); })
      .Case([&](arith::NegFOp) { return -x; })
      .Case([&](arith::MaximumFOp) { return ieee::getExtremum(x, y, true); })
      .Case([&](arith::MinimumFOp) { return ieee::getExtremum(x, y, false); })
      .Case([&](arith::CmpFOp op) {
        return ieee::compare(op.getPredicate(), x, y);
      })
      .Case<arith::ExtFOp, arith::TruncFOp>(
          [&](auto) { return ieee::convert(x, type); })
      .Case<arith::SIToFPOp, arith::UIToFPOp>(
          [&](Operation *op) { return convertInteger(b, op); })
      .Case<arith::FPToSIOp, arith::FPToUIOp>([&](auto) {
        unsigned width = type.getIntOrFloatBitWidth();
        return width > 64 ? ieee::toWideInteger(x, width) : Value();
      })
      .Case([&](math::FmaOp op) {
        return ieee::multiplyAdd(x, y, {b, op.getC()});
      })
      .Case([&](math::SqrtOp) { return ieee::squareRoot(x); })
      .Case([&](math::AbsFOp) { return x.abs(); })
      .Case([&](math::CopySignOp) { return x.withSignOf(y); })
      .Case([&](math::IsNaNOp) { return x.isNaN(); })
      .Case([&](math::IsFiniteOp) { return x.isFinite(); })
      .Case<math::RoundEvenOp>(rounder(Rounding::Even))
      .Case<math::RoundOp>(rounder(Rounding::Away))
      .Case<math::TruncOp>(rounder(Rounding::Truncate))
      .Case<math::FloorOp>(rounder(Rounding::Down))
      .Case<math::CeilOp>(rounder(Rounding::Up))
      .Default([&](Operation *op) -> Value {
        APFloat exponent(0.0);
        if (isa<math::PowFOp>(op) &&
            matchPattern(y, m_ConstantFloat(&exponent)) &&
            exponent.isExactlyValue(2))
          return ieee::multiply(x, x);
        return callFunction(b, op);
      });
}

struct ExpandFloats : impl::ExpandFloatsBase<ExpandFloats> {
  using Base::Base;

  void runOnOperation() override {
    if (preservesF32)
      getOperation()->setAttr(ieee::kPreservesF32,
                              UnitAttr::get(&getContext()));
    if (preservesF64)
      getOperation()->setAttr(ieee::kPreservesF64,
                              UnitAttr::get(&getContext()));
    ValueSets sets;
    SmallVector<Operation *> chosen;
    getOperation().walk([&](Operation *op) {
      if (!isa<arith::ArithDialect, math::MathDialect>(op->getDialect()) ||
          op->getNumOperands() == 0)
        return;
      if (!isa<arith::AddFOp, arith::MulFOp, arith::SubFOp>(op) ||
          (!(op->getResult(0).getType().isF64() ? preservesF64
                                                : preservesF32) &&
           mayFlush(op, sets)))
        chosen.push_back(op);
    });
    for (Operation *op : chosen) {
      Builder b(op->getLoc(), op);
      Value result = hasHalves ? convertHalf(b, op) : Value();
      if (!result)
        result = expand(b, op);
      if (result)
        IRRewriter(b).replaceOp(op, result);
    }
  }
};

} // namespace
} // namespace tercet::vulkan
