#include "backends/vulkan/codegen/lower/Passes.h"
#include "compiler/codegen/Bits.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tercet::vulkan {
#define GEN_PASS_DEF_EXPANDINTEGERS
#include "backends/vulkan/codegen/lower/Passes.h.inc"

namespace {

Bits getSize(Bits x) { return (-x).onlyIf(x.isBelowSigned(0), x); }

/// From the low one up.
SmallVector<Bits> splitIntoWords(Bits x) {
  SmallVector<Bits> words;
  for (unsigned bit = 0; bit < x.getWidth(); bit += 32)
    words.push_back((x >> bit).resize(32));
  return words;
}

Bits countOnes(Builder &b, Bits x) {
  Bits count = x.resize(32).getConstant(0);
  for (Bits word : splitIntoWords(x))
    count = count + Value(b.create<math::CtPopOp>(Value(word)));
  return count.resize(x.getWidth());
}

Bits countLeadingZeros(Builder &b, Bits x) {
  SmallVector<Bits> words = splitIntoWords(x);
  Bits count = words[0].getConstant(0);
  for (Bits word : words)
    count = count.onlyIf(word.equals(0), 0) +
            Value(b.create<math::CountLeadingZerosOp>(Value(word)));
  return (count - (32 * words.size() - x.getWidth())).resize(x.getWidth());
}

/// The high half of an unsigned product, from those of the operands' halves.
Bits multiplyHigh(Bits x, Bits y) {
  unsigned width = x.getWidth();
  if (width <= 32)
    return (x.resize(64) * y.resize(64) >> width).resize(width);
  unsigned room = llvm::PowerOf2Ceil(width), half = room / 2;
  x = x.resize(room) << (room - width);
  y = y.resize(room);
  auto low = [&](Bits bits) { return bits << half >> half; };
  Bits middle = (x >> half) * low(y) + (low(x) * low(y) >> half);
  return ((x >> half) * (y >> half) + (middle >> half) +
          ((low(x) * (y >> half) + low(middle)) >> half))
      .resize(width);
}

/// One bit of the quotient at a time, shifted into the dividend.
Bits divideWide(Builder &b, Bits x, Bits y) {
  unsigned top = x.getWidth() - 1;
  auto step = [&](Index, ValueRange before) {
    Bits quotient(b, before[0]), rest(b, before[1]);
    Bits next = rest << 1 | quotient >> top;
    Value fits = either(b, rest.isBelowSigned(0), negate(b, next.isBelow(y)));
    return Values{(quotient << 1 | 1).onlyIf(fits, quotient << 1),
                  (next - y).onlyIf(fits, next)};
  };
  return {b, forRange(b, 0, top + 1, 1, Values{x, x.getConstant(0)}, step)[0]};
}

Bits divide(Builder &b, Bits x, Bits y, bool isSigned) {
  if (x.getWidth() <= 64)
    return {b, isSigned ? b.createOrFold<arith::DivSIOp>(x, y)
                        : b.createOrFold<arith::DivUIOp>(x, y)};
  if (!isSigned)
    return divideWide(b, x, y);
  Bits size = divideWide(b, getSize(x), getSize(y));
  return (-size).onlyIf((x ^ y).isBelowSigned(0), size);
}

/// A negative exponent divides 1 by the power.
Bits raise(Builder &b, Bits base, Bits exponent) {
  auto step = [&](Index, ValueRange before) {
    Bits power(b, before[0]), square(b, before[1]), rest(b, before[2]);
    return Values{(power * square).onlyIf(rest.resize(1), power),
                  square * square, rest >> 1};
  };
  Bits power(b, forRange(b, 0, base.getWidth(), 1,
                         Values{base.getConstant(1), base, exponent}, step)[0]);
  return power.onlyIf(
      either(b, negate(b, exponent.isBelowSigned(0)), getSize(base).equals(1)),
      0);
}

/// Nothing if the op can stay.
Values expand(Builder &b, Operation *operation, Bits x, Bits y) {
  bool isWord = x.getWidth() == 32, isWide = x.getWidth() > 64;
  return TypeSwitch<Operation *, Values>(operation)
      .Case([&](math::AbsIOp) { return Values{getSize(x)}; })
      .Case([&](math::CtPopOp) {
        return isWord ? Values() : Values{countOnes(b, x)};
      })
      .Case([&](math::CountLeadingZerosOp) {
        return isWord ? Values() : Values{countLeadingZeros(b, x)};
      })
      .Case([&](math::CountTrailingZerosOp) {
        return Values{countOnes(b, (x & -x) - 1)};
      })
      .Case([&](math::IPowIOp) { return Values{raise(b, x, y)}; })
      .Case([&](arith::AddUIExtendedOp) {
        return Values{x + y, (x + y).isBelow(x)};
      })
      .Case([&](arith::MulUIExtendedOp) {
        return Values{x * y, multiplyHigh(x, y)};
      })
      .Case([&](arith::MulSIExtendedOp) {
        return Values{x * y, multiplyHigh(x, y) -
                                 y.onlyIf(x.isBelowSigned(0), 0) -
                                 x.onlyIf(y.isBelowSigned(0), 0)};
      })
      // Vulkan's is undefined for negative operands.
      .Case(
          [&](arith::RemSIOp) { return Values{x - divide(b, x, y, true) * y}; })
      .Case([&](arith::RemUIOp) {
        return isWide ? Values{x - divide(b, x, y, false) * y} : Values();
      })
      .Default([&](Operation *op) {
        return isWide ? Values{divide(b, x, y, isa<arith::DivSIOp>(op))}
                      : Values();
      });
}

void expandOp(Operation *op) {
  if (!isa<arith::AddUIExtendedOp, arith::DivSIOp, arith::DivUIOp,
           arith::MulSIExtendedOp, arith::MulUIExtendedOp, arith::RemSIOp,
           arith::RemUIOp, math::AbsIOp, math::CountLeadingZerosOp,
           math::CountTrailingZerosOp, math::CtPopOp, math::IPowIOp>(op))
    return;
  Builder b(op->getLoc(), op);
  auto cast = [&](Value value, Type type) {
    return value.getType() == type
               ? value
               : b.createOrFold<arith::IndexCastOp>(type, value);
  };
  Type type = op->getOperand(0).getType();
  if (type.isIndex())
    type = b.getI64Type();
  Values results = expand(b, op, Bits(b, cast(op->getOperand(0), type)),
                          Bits(b, cast(op->getOperands().back(), type)));
  for (auto [result, old] : llvm::zip(results, op->getResults()))
    result = cast(result, old.getType());
  if (!results.empty())
    IRRewriter(b).replaceOp(op, results);
}

struct ExpandIntegers : impl::ExpandIntegersBase<ExpandIntegers> {
  void runOnOperation() override { getOperation().walk(expandOp); }
};

} // namespace
} // namespace tercet::vulkan
