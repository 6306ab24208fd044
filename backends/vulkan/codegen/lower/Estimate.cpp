#include "backends/vulkan/codegen/lower/Estimate.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVOps.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

#include <cmath>

using namespace mlir;

namespace tercet::vulkan {
namespace {

/// An exponential is estimated below e^9, which is below 2^13. Its error grows
/// with the power, and a sigmoid is a normal f16 this far.
constexpr int kLargestPower = 9, kLargestExponent = 13;

/// What each op adds: the device's error, and that of the op as written.
constexpr int kExpError = (3 + 2 * kLargestPower) + 2;
constexpr int kRoundingError = 1, kReciprocalError = 3;

/// Well short of where a device flushes to zero or divides loosely.
constexpr int kSafeExponent = 120;

/// A value that is finite and not zero has a size from 2^least to 2^most.
struct Bounds {
  int least, most;
  /// Also finite.
  bool isPositive;
  int error = 0;
};

Bounds multiply(const Bounds &x, const Bounds &y) {
  return {x.least + y.least, x.most + y.most, x.isPositive && y.isPositive,
          x.error + y.error + kRoundingError};
}

/// Nothing where a relative error has no bound.
std::optional<Bounds> combine(Operation *op, const Bounds &x, const Bounds &y) {
  if (isa<arith::MulFOp>(op))
    return multiply(x, y);
  if (isa<arith::DivFOp>(op) && y.isPositive)
    return multiply(x, {-y.most, -y.least, true, y.error + kReciprocalError});
  if (isa<arith::AddFOp>(op) && x.isPositive && y.isPositive)
    return Bounds{std::max(x.least, y.least), std::max(x.most, y.most) + 1,
                  true, std::max(x.error, y.error) + kRoundingError};
  return std::nullopt;
}

bool isSafe(const Bounds &bounds) {
  return bounds.least > -kSafeExponent && bounds.most < kSafeExponent;
}

/// Adds `value` to the estimate: by its op if an exponential leads to it and
/// nothing else needs it, and otherwise as an input.
Bounds add(Estimate &estimate, Value value, ValueSets &sets) {
  Operation *op = value.hasOneUse() ? value.getDefiningOp() : nullptr;
  if (isa_and_present<math::ExpOp>(op)) {
    auto negation = op->getOperand(0).getDefiningOp<arith::NegFOp>();
    if (negation)
      estimate.ops.push_back(negation);
    estimate.inputs.push_back(negation ? negation.getOperand()
                                       : op->getOperand(0));
    estimate.ops.push_back(op);
    return {-kLargestExponent, kLargestExponent, true, kExpError};
  }
  if (isa_and_present<arith::AddFOp, arith::DivFOp, arith::MulFOp>(op)) {
    size_t inputs = estimate.inputs.size(), ops = estimate.ops.size();
    Bounds x = add(estimate, op->getOperand(0), sets);
    Bounds y = add(estimate, op->getOperand(1), sets);
    std::optional<Bounds> result = combine(op, x, y);
    if (result && estimate.ops.size() > ops && isSafe(x) && isSafe(y) &&
        isSafe(*result)) {
      estimate.ops.push_back(op);
      return *result;
    }
    estimate.inputs.truncate(inputs);
    estimate.ops.truncate(ops);
  }
  estimate.inputs.push_back(value);
  ValueSet set = sets.get({value});
  int most = 0;
  std::frexp(set.getMagnitude(), &most);
  return {set.quantum, most, set.isFinite && set.least > 0};
}

} // namespace

std::optional<Estimate> Estimate::find(Value result, ValueSets &sets) {
  Estimate estimate;
  Bounds bounds = add(estimate, result, sets);
  if (llvm::none_of(estimate.ops, llvm::IsaPred<arith::DivFOp>))
    return std::nullopt;
  estimate.error = bounds.error;
  estimate.leastExponent = bounds.least;
  estimate.isPositive = bounds.isPositive;
  return estimate;
}

Estimate::Built Estimate::build(Builder &b, ValueRange elements) const {
  auto number = [&](float value) -> Value {
    return b.create<arith::ConstantOp>(b.getF32FloatAttr(value));
  };
  IRMapping built;
  built.map(inputs, elements);
  Built last{.isBounded = flag(b, true)};
  for (Operation *op : ops) {
    Value x = built.lookup(op->getOperand(0));
    Value y = built.lookup(op->getOperands().back());
    last.value =
        TypeSwitch<Operation *, Value>(op)
            .Case([&](arith::NegFOp) { return b.create<spirv::FNegateOp>(x); })
            .Case([&](arith::AddFOp) { return b.create<spirv::FAddOp>(x, y); })
            .Case([&](arith::MulFOp) { return b.create<spirv::FMulOp>(x, y); })
            // Unlike a quotient, a product must keep NaN, infinity and -0.
            .Case([&](arith::DivFOp) -> Value {
              Value inverse = b.create<spirv::FDivOp>(number(1), y);
              return matchPattern(x, m_OneFloat())
                         ? inverse
                         : b.create<spirv::FMulOp>(x, inverse);
            })
            .Case([&](math::ExpOp) {
              last.isBounded = both(b, last.isBounded,
                                    b.create<spirv::FOrdLessThanOp>(
                                        b.create<spirv::FMulOp>(x, x),
                                        number(kLargestPower * kLargestPower)));
              return b.create<spirv::GLExpOp>(x);
            });
    built.map(op->getResult(0), last.value);
  }
  return last;
}

Value Estimate::buildExactly(Builder &b, ValueRange elements) const {
  IRMapping built;
  built.map(inputs, elements);
  Value last;
  for (Operation *op : ops) {
    last = b.clone(*op, built)->getResult(0);
    last.setType(b.getF32Type());
  }
  return last;
}

} // namespace tercet::vulkan
