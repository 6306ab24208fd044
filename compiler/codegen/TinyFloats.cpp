#include "compiler/codegen/TinyFloats.h"

#include "compiler/codegen/Bits.h"
#include "compiler/codegen/FloatFields.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/PatternMatch.h"

using namespace mlir;

namespace tercet {
namespace {

Value convert(Builder &b, Value value, Type element) {
  Type from = getElementTypeOrSelf(value);
  Type to = withElement(value.getType(), element);
  if (from == element)
    return value;
  if (from.getIntOrFloatBitWidth() < element.getIntOrFloatBitWidth())
    return b.create<arith::ExtFOp>(to, value);
  return b.create<arith::TruncFOp>(to, value);
}

Value getPowerOfTwo(Builder &b, Type type, int exponent) {
  auto element = cast<FloatType>(getElementTypeOrSelf(type));
  return createScalarOrSplatConstant(
      b, b.getLoc(), type,
      scalbn(APFloat::getOne(element.getFloatSemantics()), exponent,
             APFloat::rmNearestTiesToEven));
}

/// Byte 0 is subnormal in f32, and byte 255 would be its infinity.
Value decodeExponent(Builder &b, Bits code, bool mayBeNaN) {
  constexpr uint64_t kTopOfFraction = 1 << 22;
  code = code.resize(32);
  Bits bits = code << 23;
  if (mayBeNaN)
    bits = bits | ((code + 1) << 14 & kTopOfFraction);
  return bits.max(kTopOfFraction).as(b.getF32Type());
}

bool mayMeetNaN(Operation *op) {
  auto extension = dyn_cast<arith::ExtFOp>(op);
  return !extension || extension.getFastmath() != arith::FastMathFlags::nnan;
}

/// By way of f16, whose conversion handles subnormal numbers at full speed.
Value decode(Builder &b, Operation *op) {
  Value source = op->getOperand(0);
  Type type = getElementTypeOrSelf(source);
  Bits code(b, source);
  if (isa<Float8E8M0FNUType>(type))
    return decodeExponent(b, code, mayMeetNaN(op));

  Type floats = withElement(source.getType(), b.getF32Type());
  Value factor =
      getPowerOfTwo(b, floats, getExponentOverHalf(type).value_or(-1));
  if (!getExponentOverHalf(type)) {
    // In f8E5M2FNUZ the top exponent is finite, so it is taken one lower.
    FloatFields from(type);
    uint64_t top = from.getSign() - (1 << from.fraction);
    Value isTop = (code & top).equals(top);
    source = (code - (1 << from.fraction)).onlyIf(isTop, code).as(type);
    factor =
        b.create<arith::SelectOp>(isTop, getPowerOfTwo(b, floats, 0), factor);
  }
  return b.createOrFold<arith::MulFOp>(
      convert(b, alignWithHalf(b, op, source), b.getF32Type()), factor);
}

/// The nearest power of two, with ties upward.
Bits encodeExponent(Bits bits, const FloatFields &from) {
  constexpr int kBias = 127;
  constexpr uint64_t kNaN = 255;
  // -0 is the one negative number that does not give NaN.
  bits = (bits ^ bits).onlyIf(bits.equals(from.getSign()), bits);
  Bits rounded =
      (bits.min(from.getInfinity()) + (uint64_t{1} << (from.fraction - 1))) >>
      from.fraction;
  uint64_t least = from.bias - kBias;
  Bits code = (rounded.max(least) - least).min(kNaN);
  if (least > 0)
    return code;
  // Byte 0 lies among the source's subnormal numbers.
  return (code ^ code)
      .onlyIf(bits.isBelow(uint64_t{3} << (from.fraction - 2)), code);
}

/// `value` is f32 or f64.
Bits encode(Builder &b, Value value, Type type) {
  Type source = getElementTypeOrSelf(value);
  FloatFields from(source);
  Bits bits(b, value);
  if (isa<Float8E8M0FNUType>(type))
    return encodeExponent(bits, from);
  FloatFields to(type);
  Bits size = bits & (from.getSign() - 1);

  int dropped = from.fraction - to.fraction;
  Bits tieBreak = (size >> dropped & 1) + ((uint64_t{1} << (dropped - 1)) - 1);
  Bits normal = (size - from.getPowerOfTwo(-to.bias) + tieBreak) >> dropped;
  // In this sum, the last place is worth the least subnormal number.
  int magic = 1 - to.bias + dropped;
  Bits subnormal =
      Bits(b, b.create<arith::AddFOp>(
                  size.as(source), getPowerOfTwo(b, value.getType(), magic))) -
      from.getPowerOfTwo(magic);
  Bits code =
      subnormal.onlyIf(size.isBelow(from.getPowerOfTwo(1 - to.bias)), normal);

  // What follows the largest number is infinity, or else NaN.
  code = code.min(to.getLargest() + to.hasNaN());
  if (to.hasInfinity())
    code = code.onlyIf(size.isBelow(from.getInfinity() + 1), to.getNaN());
  Bits withSign = code | (bits >> (from.width - to.width) & to.getSign());
  return to.hasOneZero() ? code.onlyIf(code.equals(0), withSign) : withSign;
}

/// The result of a conversion, exactly, or so closely that it rounds alike.
Value getExactResult(Builder &b, Operation *op) {
  Value source = op->getOperand(0);
  Type type = getElementTypeOrSelf(source);
  if (isTinyFloat(type))
    return decode(b, op);
  if (isa<FloatType>(type))
    return type.isF64() ? source : convert(b, source, b.getF32Type());
  Operation *wide = b.clone(*op);
  wide->getResult(0).setType(withElement(
      source.getType(),
      type.getIntOrFloatBitWidth() <= 24 ? b.getF32Type() : b.getF64Type()));
  return wide->getResult(0);
}

Value expandConstant(Builder &b, arith::ConstantOp op) {
  Type element = getElementTypeOrSelf(op.getType());
  Type integer = b.getIntegerType(element.getIntOrFloatBitWidth());
  TypedAttr code;
  if (auto scalar = dyn_cast<FloatAttr>(op.getValue()))
    code = b.getIntegerAttr(integer, scalar.getValue().bitcastToAPInt());
  else
    code = cast<DenseElementsAttr>(op.getValue()).bitcast(integer);
  return b.create<arith::BitcastOp>(op.getType(),
                                    b.create<arith::ConstantOp>(code));
}

} // namespace

bool isTinyFloat(Type type) {
  auto element = dyn_cast<FloatType>(getElementTypeOrSelf(type));
  return element && element.getWidth() <= 8;
}

std::optional<int> getExponentOverHalf(Type type) {
  if (!isTinyFloat(type) || isa<Float8E8M0FNUType, Float8E5M2FNUZType>(type))
    return std::nullopt;
  return FloatFields(Float16Type::get(type.getContext())).bias -
         FloatFields(type).bias;
}

Value alignWithHalf(Builder &b, Operation *op, Value elements) {
  FloatFields from(getElementTypeOrSelf(elements));
  FloatFields half(b.getF16Type());
  int spare = half.getExponentBits() - from.getExponentBits();
  int shift = half.fraction - from.fraction;
  Bits code(b, elements);
  Bits bits = code.resize(16) << (16 - from.width);
  if (spare > 0)
    bits = bits.shiftRightSigned(spare) &
           (half.getSign() | (from.getSign() - 1) << shift);
  if (!mayMeetNaN(op) || !from.hasNaN() || from.hasInfinity())
    return bits.as(b.getF16Type());
  if (from.hasOneZero())
    return (bits | half.getNaN())
        .onlyIf(code.equals(from.getNaN()), bits)
        .as(b.getF16Type());
  // Only NaN, which is all ones, carries into the spare bit.
  return (bits | ((bits + (1 << shift)) & (half.getSign() >> spare)))
      .as(b.getF16Type());
}

bool isNarrowFloat(Type type) {
  auto element = dyn_cast<FloatType>(getElementTypeOrSelf(type));
  return element && element.getWidth() < 32;
}

void computeInF32(Operation *op) {
  if (!isa<arith::ArithDialect, math::MathDialect>(op->getDialect()) ||
      isa<arith::BitcastOp, arith::ConstantOp, arith::ExtFOp, arith::SelectOp,
          arith::SIToFPOp, arith::TruncFOp, arith::UIToFPOp>(op))
    return;
  Builder b(op->getLoc(), op);
  auto wide = [&](Type type) { return withElement(type, b.getF32Type()); };
  // A GPU drops the sign of a NaN that it converts.
  if (auto copy = dyn_cast<math::CopySignOp>(op);
      copy && isNarrowFloat(copy.getType()) &&
      !isa<Float8E8M0FNUType>(getElementTypeOrSelf(copy.getType()))) {
    Bits sign(b, copy.getRhs());
    copy.getRhsMutable().set(
        (sign.resize(32) << (32 - sign.getWidth())).as(b.getF32Type()));
  }
  for (OpOperand &operand : op->getOpOperands())
    if (Type type = operand.get().getType(); isNarrowFloat(type))
      operand.set(b.create<arith::ExtFOp>(wide(type), operand.get()));
  b.setInsertionPointAfter(op);
  for (Value result : op->getResults())
    if (Type type = result.getType(); isNarrowFloat(type)) {
      result.setType(wide(type));
      auto rounded = b.create<arith::TruncFOp>(type, result);
      result.replaceAllUsesExcept(rounded, rounded);
    }
}

void expandTinyFloats(Operation *op) {
  if (!isa<arith::ConstantOp, arith::ExtFOp, arith::SIToFPOp, arith::TruncFOp,
           arith::UIToFPOp>(op))
    return;
  Builder b(op->getLoc(), op);
  Type type = getElementTypeOrSelf(op->getResult(0));
  Value result;
  if (!isTinyFloat(type)) {
    if (llvm::none_of(op->getOperandTypes(), isTinyFloat))
      return;
    result = convert(b, getExactResult(b, op), type);
  } else if (auto constant = dyn_cast<arith::ConstantOp>(op)) {
    result = expandConstant(b, constant);
  } else {
    result = b.create<arith::BitcastOp>(
        op->getResult(0).getType(), encode(b, getExactResult(b, op), type)
                                        .resize(type.getIntOrFloatBitWidth()));
  }
  IRRewriter(b).replaceOp(op, result);
}

} // namespace tercet
