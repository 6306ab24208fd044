#include "backends/cpu/codegen/Descriptors.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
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

} // namespace tercet::cpu
