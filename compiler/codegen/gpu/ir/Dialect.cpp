#include "compiler/codegen/gpu/ir/Dialect.h"

#include "compiler/codegen/Bits.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

#include "compiler/codegen/gpu/ir/Dialect.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "compiler/codegen/gpu/ir/Attributes.cpp.inc"

namespace tercet::gpu {

void GpuDialect::initialize() { addAttributes<FmaAttr>(); }

SmallVector<int64_t> FmaAttr::getNativeShape() const { return {1, 4, 1}; }

SmallVector<SmallVector<int64_t>> FmaAttr::getOperandDims() const {
  return {{0, 2}, {2, 1}, {0, 1}};
}

SmallVector<Type> FmaAttr::getElementTypes() const {
  return SmallVector<Type>(3, getElement());
}

Value FmaAttr::emit(OpBuilder &builder, Location loc, ValueRange inputs,
                    Value accumulator) const {
  Builder b(loc, builder);
  Value left = b.createOrFold<vector::BroadcastOp>(
      accumulator.getType(),
      b.createOrFold<vector::ExtractOp>(inputs[0], ArrayRef<int64_t>{0, 0}));
  if (llvm::isa<FloatType>(getElement()))
    return b.create<vector::FMAOp>(left, inputs[1], accumulator);
  return Bits(b, left) * inputs[1] + accumulator;
}

} // namespace tercet::gpu
