#include "backends/cpu/codegen/Descriptors.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

#include "backends/cpu/codegen/Dialect.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "backends/cpu/codegen/Descriptors.cpp.inc"

namespace tercet::cpu {

void CpuDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "backends/cpu/codegen/Descriptors.cpp.inc"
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
                              int64_t lanes, int64_t quads) {
  if (lanes != 4 && lanes != 8 && lanes != 16)
    return emitError() << "needs 4, 8 or 16 lanes";
  if (quads < 1 || quads > 8)
    return emitError() << "needs 1 to 8 quads, or its sums could saturate";
  return success();
}

SmallVector<int64_t> DotAttr::getNativeShape() const {
  return {1, getLanes(), getQuads()};
}

SmallVector<SmallVector<int64_t>> DotAttr::getOperandDims() const {
  return {{0, 2}, {2, 1}, {0, 1}};
}

SmallVector<Type> DotAttr::getElementTypes() const {
  return SmallVector<Type>(3, IntegerType::get(getContext(), 32));
}

Value DotAttr::emit(OpBuilder &builder, Location loc, ValueRange inputs,
                    Value accumulator) const {
  ImplicitLocOpBuilder b(loc, builder);
  auto vectorOf = [&](int64_t bits) {
    return VectorType::get(getLanes() * 32 / bits, b.getIntegerType(bits));
  };
  // Multiplies, and adds neighbours into elements of twice the width.
  auto multiplyPairs = [&](int64_t bits, Value x, Value y) {
    bool ofBytes = bits == 8;
    StringRef name =
        getLanes() == 4 ? (ofBytes ? "ssse3.pmadd.ub.sw.128" : "sse2.pmadd.wd")
        : getLanes() == 8 ? (ofBytes ? "avx2.pmadd.ub.sw" : "avx2.pmadd.wd")
        : ofBytes         ? "avx512.pmaddubs.w.512"
                          : "avx512.pmaddw.d.512";
    return b
        .create<LLVM::CallIntrinsicOp>(
            vectorOf(2 * bits), b.getStringAttr("llvm.x86." + name),
            ValueRange{b.createOrFold<vector::BitCastOp>(vectorOf(bits), x),
                       b.createOrFold<vector::BitCastOp>(vectorOf(bits), y)})
        .getResult(0);
  };
  Value pairs;
  for (int64_t k = 0; k < getQuads(); ++k) {
    Value next =
        multiplyPairs(8, b.createOrFold<vector::ExtractOp>(inputs[1], k),
                      spread(b, inputs[0], k, vectorOf(32)));
    pairs = pairs ? b.create<arith::AddIOp>(pairs, next) : next;
  }
  Value ones = b.create<arith::ConstantOp>(b.getOneAttr(vectorOf(16)));
  return b.create<vector::BroadcastOp>(
      accumulator.getType(),
      b.create<arith::AddIOp>(
          multiplyPairs(16, pairs, ones),
          b.createOrFold<vector::ExtractOp>(accumulator, 0)));
}

LogicalResult
ScaledDotAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                      int64_t lanes, int64_t quads) {
  return DotAttr::verify(emitError, lanes, quads);
}

SmallVector<int64_t> ScaledDotAttr::getNativeShape() const {
  return {1, getLanes(), getQuads()};
}

SmallVector<SmallVector<int64_t>> ScaledDotAttr::getOperandDims() const {
  return {{0, 2}, {2, 1}, {0, 1}, {0}, {1}, {0, 1}};
}

SmallVector<Type> ScaledDotAttr::getElementTypes() const {
  SmallVector<Type> types(3, IntegerType::get(getContext(), 32));
  types.append(3, Float32Type::get(getContext()));
  return types;
}

Value ScaledDotAttr::emit(OpBuilder &builder, Location loc, ValueRange inputs,
                          Value accumulator) const {
  ImplicitLocOpBuilder b(loc, builder);
  Type floats = inputs[4].getType();
  Value dots = b.createOrFold<vector::ExtractOp>(
      DotAttr::get(getContext(), getLanes(), getQuads())
          .emit(b, loc, inputs.take_front(2), inputs[2]),
      0);
  Value rowScale = b.createOrFold<vector::BroadcastOp>(
      floats, b.createOrFold<vector::ExtractOp>(inputs[3], 0));
  return addScaled(b,
                   b.create<arith::MulFOp>(
                       b.create<arith::SIToFPOp>(floats, dots), rowScale),
                   inputs[4], accumulator);
}

} // namespace tercet::cpu
