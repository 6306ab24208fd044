#include "backends/hopper/codegen/Ptx.h"
#include "backends/hopper/codegen/ir/Dialect.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace tercet::hopper {

SmallVector<int64_t> WgmmaAttr::getNativeShape() const {
  return {getAInRegisters() ? 4 : 1, 1, getColumns() / 2};
}

SmallVector<SmallVector<int64_t>> WgmmaAttr::getOperandDims() const {
  return {{0}, {1}, {2}};
}

SmallVector<Type> WgmmaAttr::getElementTypes() const {
  mlir::Builder b(getContext());
  return {b.getIntegerType(getAInRegisters() ? 32 : 64), b.getI64Type(),
          getA().isInteger() ? Type(b.getI32Type()) : b.getF32Type()};
}

const char *spellOperand(Type type) {
  if (type.isInteger())
    return type.isUnsignedInteger() ? "u8" : "s8";
  return type.isF32()                ? "tf32"
         : type.isF16()              ? "f16"
         : type.isBF16()             ? "bf16"
         : isa<Float8E5M2Type>(type) ? "e5m2"
                                     : "e4m3";
}

static void appendElements(Builder &b, Value vector, Values &elements) {
  for (int64_t i = 0; i < cast<VectorType>(vector.getType()).getNumElements();
       ++i)
    elements.push_back(b.createOrFold<vector::ExtractOp>(vector, i));
}

Value WgmmaAttr::emit(OpBuilder &builder, Location loc, ValueRange inputs,
                      Value accumulator) const {
  Builder b(loc, builder);
  Values sums, operands;
  appendElements(b, accumulator, sums);
  for (Value input : inputs)
    appendElements(b, input, operands);

  unsigned bits = getA().getIntOrFloatBitWidth();
  size_t first = sums.size() * (getOverwrites() ? 1 : 2);
  std::string text = llvm::formatv(
      "wgmma.mma_async.sync.aligned.m64n{0}k{1}.{2}.{3}.{4} {5}, {6}, ${7}, "
      "{8}",
      getColumns(), 256 / bits, getA().isInteger() ? "s32" : "f32",
      spellOperand(getA()), spellOperand(getB()), listOperands(0, sums.size()),
      getAInRegisters() ? listOperands(first, 4) : "$" + std::to_string(first),
      first + operands.size() - 1, getOverwrites() ? 0 : 1);
  if (!getA().isInteger())
    text += ", 1, 1";
  if (bits == 16 && !getAInRegisters())
    text += getATransposed() ? ", 1" : ", 0";
  if (bits == 16)
    text += getBTransposed() ? ", 1" : ", 0";
  return b.create<vector::FromElementsOp>(
      accumulator.getType(),
      getOverwrites()
          ? emitPtx(b, text + ";", operands, ValueRange(sums).getTypes())
          : emitUpdate(b, text + ";", sums, operands));
}

} // namespace tercet::hopper
