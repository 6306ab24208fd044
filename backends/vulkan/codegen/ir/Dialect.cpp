#include "backends/vulkan/codegen/ir/Dialect.h"

#include "mlir/Dialect/SPIRV/IR/SPIRVDialect.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

#include "backends/vulkan/codegen/ir/Dialect.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "backends/vulkan/codegen/ir/Attributes.cpp.inc"

#define GET_OP_CLASSES
#include "backends/vulkan/codegen/ir/Ops.cpp.inc"

namespace tercet::vulkan {

void VulkanDialect::initialize() {
  addAttributes<CooperativeAttr, DotAttr>();
  addOperations<AddressOp>();
}

SmallVector<int64_t> CooperativeAttr::getNativeShape() const {
  return {getM(), getN(), getK()};
}

SmallVector<SmallVector<int64_t>> CooperativeAttr::getOperandDims() const {
  return {{0, 2}, {2, 1}, {0, 1}};
}

SmallVector<Type> CooperativeAttr::getElementTypes() const {
  mlir::Builder b(getContext());
  return {getElement(), getElement(),
          getElement().isF16() ? Type(b.getF32Type()) : b.getI32Type()};
}

VectorType CooperativeAttr::getVectorType(int operand) const {
  return VectorType::get(
      {operand == 1 ? getK() : getM(), operand == 0 ? getK() : getN()},
      getElementTypes()[operand]);
}

Type CooperativeAttr::getMatrixType(int operand) const {
  using enum spirv::CooperativeMatrixUseKHR;
  VectorType vector = getVectorType(operand);
  return spirv::CooperativeMatrixType::get(
      vector.getElementType(), vector.getDimSize(0), vector.getDimSize(1),
      spirv::Scope::Subgroup, std::array{MatrixA, MatrixB, MatrixAcc}[operand]);
}

Value CooperativeAttr::emit(OpBuilder &builder, Location loc, ValueRange inputs,
                            Value accumulator) const {
  using enum spirv::CooperativeMatrixOperandsKHR;
  auto cast = [&](Value value, Type type) {
    return builder.create<UnrealizedConversionCastOp>(loc, type, value)
        .getResult(0);
  };
  spirv::CooperativeMatrixOperandsKHRAttr signs;
  if (getElement().isInteger())
    signs = builder.getAttr<spirv::CooperativeMatrixOperandsKHRAttr>(
        ASigned | BSigned | CSigned | ResultSigned);
  Value a = cast(inputs[0], getMatrixType(0)),
        b = cast(inputs[1], getMatrixType(1));
  return cast(builder.create<spirv::KHRCooperativeMatrixMulAddOp>(
                  loc, a, b, cast(accumulator, getMatrixType(2)), signs),
              accumulator.getType());
}

SmallVector<int64_t> DotAttr::getNativeShape() const { return {1, 1, 1}; }

SmallVector<SmallVector<int64_t>> DotAttr::getOperandDims() const {
  return {{0, 2}, {2, 1}, {0, 1}};
}

SmallVector<Type> DotAttr::getElementTypes() const {
  return SmallVector<Type>(3, IntegerType::get(getContext(), 32));
}

Value DotAttr::emit(OpBuilder &builder, Location loc, ValueRange inputs,
                    Value accumulator) const {
  ImplicitLocOpBuilder b(loc, builder);
  auto getWord = [&](Value tile) {
    return b.createOrFold<vector::ExtractOp>(tile, ArrayRef<int64_t>{0, 0});
  };
  Value dot = b.create<spirv::SDotOp>(
      b.getI32Type(), getWord(inputs[0]), getWord(inputs[1]),
      b.getAttr<spirv::PackedVectorFormatAttr>(
          spirv::PackedVectorFormat::PackedVectorFormat4x8Bit));
  return b.create<vector::BroadcastOp>(
      accumulator.getType(),
      b.create<spirv::IAddOp>(dot, getWord(accumulator)));
}

} // namespace tercet::vulkan
