#include "backends/cpu/codegen/Descriptors.h"

#include "compiler/codegen/Bits.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

#include <set>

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
                              int64_t lanes, StringRef form, bool signedB) {
  if (lanes != 4 && lanes != 8 && lanes != 16)
    return emitError() << "needs 4, 8 or 16 lanes";
  if (!llvm::is_contained(
          {"halves", "vnni", "emulated", "narrow", "small", "split", "nibbles"},
          form))
    return emitError() << "has no form '" << form << "'";
  if (form == "small" && !signedB)
    return emitError() << "has the form 'small' only with signed_b";
  return success();
}

SmallVector<int64_t> DotAttr::getNativeShape() const {
  return {1, getLanes(), getForm() == "small" ? 2 : 1};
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

/// The sum of the two 16-bit integers in each word.
static Value addHalves(ImplicitLocOpBuilder &b, int64_t lanes, Value words) {
  Value halves = cut(b, words, 16);
  return multiplyPairs(
      b, lanes, 16, halves,
      b.create<arith::ConstantOp>(b.getOneAttr(halves.getType())));
}

Value DotAttr::emit(OpBuilder &builder, Location loc, ValueRange inputs,
                    Value accumulator) const {
  ImplicitLocOpBuilder b(loc, builder);
  Value row = b.createOrFold<vector::ExtractOp>(inputs[1], 0);
  Value left = spread(b, inputs[0], 0, row.getType());
  Value before = b.createOrFold<vector::ExtractOp>(accumulator, 0);
  if (getSignedB())
    std::swap(row, left);
  Value after;
  if (getForm() == "vnni") {
    StringAttr name =
        b.getStringAttr("llvm.x86.avx512.vpdpbusd." + Twine(getLanes() * 32));
    after = b.create<LLVM::CallIntrinsicOp>(row.getType(), name,
                                            ValueRange{before, row, left})
                .getResult(0);
  } else if (getForm() == "emulated") {
    after = emulateDot(b, left, row, before);
  } else if (getForm() == "small") {
    Value second =
        multiplyPairs(b, getLanes(), 8, spread(b, inputs[0], 1, row.getType()),
                      b.createOrFold<vector::ExtractOp>(inputs[1], 1));
    after =
        Bits(b, before) +
        addHalves(b, getLanes(),
                  Bits(b, multiplyPairs(b, getLanes(), 8, row, left)) + second);
  } else if (getForm() == "split") {
    after = before;
    for (uint32_t mask : {0x7F7F7F7FU, 0x80808080U})
      after =
          Bits(b, after) +
          addHalves(b, getLanes(),
                    multiplyPairs(b, getLanes(), 8, Bits(b, row) & mask, left));
  } else if (getForm() == "nibbles") {
    after = cut(b,
                Bits(b, multiplyPairs(b, getLanes(), 8, row, left)) +
                    cut(b, before, 16),
                32);
  } else {
    after = Bits(b, before) +
            (getForm() == "halves"
                 ? multiplyPairs(b, getLanes(), 16, row, left)
                 : addHalves(b, getLanes(),
                             multiplyPairs(b, getLanes(), 8, row, left)));
  }
  return b.create<vector::BroadcastOp>(accumulator.getType(), after);
}

Value DotAttr::getSums(ImplicitLocOpBuilder &b, Value words) const {
  return getForm() == "nibbles" ? addHalves(b, getLanes(), words) : words;
}

Value emulateDot(ImplicitLocOpBuilder &b, Value x, Value y, Value sums) {
  Bits left(b, x), right(b, y);
  if (getElementTypeOrSelf(sums).isInteger()) {
    for (int shift = 0; shift < 32; shift += 8)
      sums = (left << (24 - shift)).shiftRightSigned(24) *
                 Value(right >> shift & 0xFF) +
             sums;
    return sums;
  }
  auto flush = [&](Bits bits) {
    return (bits & 0x80000000)
        .onlyIf((bits & 0x7F800000).equals(0), Value(bits))
        .as(b.getF32Type());
  };
  for (int shift : {0, 16})
    sums = b.create<vector::FMAOp>(flush(left << shift & 0xFFFF0000),
                                   flush(right << shift & 0xFFFF0000),
                                   flush(Bits(b, sums)));
  return flush(Bits(b, sums));
}

SmallVector<int64_t> PairDotAttr::getNativeShape() const { return {1, 16, 1}; }

SmallVector<SmallVector<int64_t>> PairDotAttr::getOperandDims() const {
  return {{0, 2}, {2, 1}, {0, 1}};
}

SmallVector<Type> PairDotAttr::getElementTypes() const {
  Type word = IntegerType::get(getContext(), 32);
  return {word, word, Float32Type::get(getContext())};
}

Value PairDotAttr::emit(OpBuilder &builder, Location loc, ValueRange inputs,
                        Value accumulator) const {
  ImplicitLocOpBuilder b(loc, builder);
  Value row = b.createOrFold<vector::ExtractOp>(inputs[1], 0);
  Value left = spread(b, inputs[0], 0, row.getType());
  Value before = b.createOrFold<vector::ExtractOp>(accumulator, 0);
  auto toPairs = [&](Value words) -> Value {
    return b.create<vector::BitCastOp>(VectorType::get(32, b.getBF16Type()),
                                       words);
  };
  return b.create<vector::BroadcastOp>(
      accumulator.getType(),
      getEmulated() ? emulateDot(b, left, row, before)
                    : b.create<LLVM::CallIntrinsicOp>(
                           before.getType(),
                           b.getStringAttr("llvm.x86.avx512bf16.dpbf16ps.512"),
                           ValueRange{before, toPairs(row), toPairs(left)})
                          .getResult(0));
}

std::vector<std::string> listMatrixFeatures(ModuleOp module) {
  std::set<std::string> features;
  module.walk([&](TileOp op) {
    if (auto amx = dyn_cast<AmxAttr>(op.getDescriptor());
        amx && !amx.getEmulated())
      features.insert(
          {"amx-tile", amx.getSum().isF32() ? "amx-bf16" : "amx-int8"});
    if (auto dot = dyn_cast<PairDotAttr>(op.getDescriptor());
        dot && !dot.getEmulated())
      features.insert("avx512bf16");
  });
  return {features.begin(), features.end()};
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
