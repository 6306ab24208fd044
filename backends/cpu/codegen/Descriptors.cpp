#include "backends/cpu/codegen/Descriptors.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

#include "backends/cpu/codegen/Dialect.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "backends/cpu/codegen/Attributes.cpp.inc"

namespace tercet::cpu {

void CpuDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "backends/cpu/codegen/Attributes.cpp.inc"
      >();
}

SmallVector<int64_t> FmaAttr::getNativeShape() const {
  return {1, getLanes(), 1};
}

SmallVector<SmallVector<int64_t>> FmaAttr::getOperandDims() const {
  return {{0, 2}, {2, 1}, {0, 1}};
}

SmallVector<Type> FmaAttr::getElementTypes() const {
  return SmallVector<Type>(3, getElement());
}

Value FmaAttr::emit(OpBuilder &builder, Location loc, ValueRange inputs,
                    Value accumulator) const {
  ImplicitLocOpBuilder b(loc, builder);
  Value scalar =
      b.createOrFold<vector::ExtractOp>(inputs[0], ArrayRef<int64_t>{0, 0});
  Value left =
      b.createOrFold<vector::BroadcastOp>(accumulator.getType(), scalar);
  if (isa<FloatType>(getElement()))
    return b.create<vector::FMAOp>(left, inputs[1], accumulator);
  return b.create<arith::AddIOp>(b.create<arith::MulIOp>(left, inputs[1]),
                                 accumulator);
}

SmallVector<int64_t> ScaledFmaAttr::getNativeShape() const {
  return {1, getLanes(), getDepth()};
}

SmallVector<SmallVector<int64_t>> ScaledFmaAttr::getOperandDims() const {
  return {{0, 2}, {2, 1}, {1}, {0, 1}};
}

SmallVector<Type> ScaledFmaAttr::getElementTypes() const {
  return SmallVector<Type>(4, Float32Type::get(getContext()));
}

/// Element `k` of the one row of `a`, in each lane of `type`.
static Value spread(ImplicitLocOpBuilder &b, Value a, int64_t k, Type type) {
  return b.createOrFold<vector::BroadcastOp>(
      type, b.createOrFold<vector::ExtractOp>(a, ArrayRef<int64_t>{0, k}));
}

static Value addScaled(ImplicitLocOpBuilder &b, Value sums, Value scales,
                       Value accumulator) {
  return b.create<vector::BroadcastOp>(
      accumulator.getType(),
      b.create<vector::FMAOp>(
          sums, scales, b.createOrFold<vector::ExtractOp>(accumulator, 0)));
}

Value ScaledFmaAttr::emit(OpBuilder &builder, Location loc, ValueRange inputs,
                          Value accumulator) const {
  ImplicitLocOpBuilder b(loc, builder);
  Value sums;
  for (int64_t k = 0; k < getDepth(); ++k) {
    Value row = b.createOrFold<vector::ExtractOp>(inputs[1], k);
    Value left = spread(b, inputs[0], k, row.getType());
    sums = sums ? Value(b.create<vector::FMAOp>(left, row, sums))
                : b.create<arith::MulFOp>(left, row);
  }
  return addScaled(b, sums, inputs[2], accumulator);
}

LogicalResult DotAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                              int64_t lanes, int64_t bits, bool vnni) {
  if (lanes != 4 && lanes != 8 && lanes != 16)
    return emitError() << "needs 4, 8 or 16 lanes";
  if (bits != 8 && (bits != 16 || vnni))
    return emitError()
           << "multiplies integers of 8 or 16 bits, and with VNNI of 8";
  return success();
}

SmallVector<int64_t> DotAttr::getNativeShape() const {
  return {1, getLanes(), 1};
}

SmallVector<SmallVector<int64_t>> DotAttr::getOperandDims() const {
  return {{0, 2}, {2, 1}, {0, 1}};
}

SmallVector<Type> DotAttr::getElementTypes() const {
  return SmallVector<Type>(3, IntegerType::get(getContext(), 32));
}

/// The same vector, as integers of `bits`.
static Value cut(ImplicitLocOpBuilder &b, Value vector, int64_t bits) {
  auto type = cast<VectorType>(vector.getType());
  return b.createOrFold<vector::BitCastOp>(
      VectorType::get(type.getNumElements() * type.getElementTypeBitWidth() /
                          bits,
                      b.getIntegerType(bits)),
      vector);
}

/// Multiplies integers of `bits`, and adds neighbours into ones twice as wide.
static Value multiplyPairs(ImplicitLocOpBuilder &b, int64_t lanes, int64_t bits,
                           Value x, Value y) {
  constexpr std::array<std::array<StringLiteral, 3>, 2> kNames = {
      {{"ssse3.pmadd.ub.sw.128", "avx2.pmadd.ub.sw", "avx512.pmaddubs.w.512"},
       {"sse2.pmadd.wd", "avx2.pmadd.wd", "avx512.pmaddw.d.512"}}};
  return b
      .create<LLVM::CallIntrinsicOp>(
          VectorType::get(lanes * 16 / bits, b.getIntegerType(2 * bits)),
          b.getStringAttr("llvm.x86." + kNames[bits / 16][lanes / 8]),
          ValueRange{cut(b, x, bits), cut(b, y, bits)})
      .getResult(0);
}

Value DotAttr::emit(OpBuilder &builder, Location loc, ValueRange inputs,
                    Value accumulator) const {
  ImplicitLocOpBuilder b(loc, builder);
  Value row = b.createOrFold<vector::ExtractOp>(inputs[1], 0);
  Value left = spread(b, inputs[0], 0, row.getType());
  Value before = b.createOrFold<vector::ExtractOp>(accumulator, 0);
  if (getVnni()) {
    StringAttr name =
        b.getStringAttr("llvm.x86.avx512.vpdpbusd." + Twine(getLanes() * 32));
    return b.create<vector::BroadcastOp>(
        accumulator.getType(),
        b.create<LLVM::CallIntrinsicOp>(row.getType(), name,
                                        ValueRange{before, row, left})
            .getResult(0));
  }
  Value products = multiplyPairs(b, getLanes(), getBits(), row, left);
  return b.create<vector::BroadcastOp>(
      accumulator.getType(),
      cut(b, b.create<arith::AddIOp>(products, cut(b, before, 2 * getBits())),
          32));
}

Value DotAttr::getSums(ImplicitLocOpBuilder &b, Value words) const {
  if (getBits() == 16 || getVnni())
    return words;
  Value halves = cut(b, words, 16);
  return multiplyPairs(
      b, getLanes(), 16, halves,
      b.create<arith::ConstantOp>(b.getOneAttr(halves.getType())));
}

SmallVector<int64_t> RescaleAttr::getNativeShape() const {
  return {1, getLanes()};
}

SmallVector<SmallVector<int64_t>> RescaleAttr::getOperandDims() const {
  return {{0, 1}, {0}, {1}, {0, 1}};
}

SmallVector<Type> RescaleAttr::getElementTypes() const {
  Type f32 = Float32Type::get(getContext());
  return {IntegerType::get(getContext(), 32), f32, f32, f32};
}

Value RescaleAttr::emit(OpBuilder &builder, Location loc, ValueRange inputs,
                        Value accumulator) const {
  ImplicitLocOpBuilder b(loc, builder);
  Type floats = inputs[2].getType();
  Value sums = b.create<arith::SIToFPOp>(
      floats, b.createOrFold<vector::ExtractOp>(inputs[0], 0));
  Value rowScale = b.createOrFold<vector::BroadcastOp>(
      floats, b.createOrFold<vector::ExtractOp>(inputs[1], 0));
  return addScaled(b, b.create<arith::MulFOp>(sums, rowScale), inputs[2],
                   accumulator);
}

} // namespace tercet::cpu
