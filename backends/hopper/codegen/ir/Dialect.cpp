#include "backends/hopper/codegen/ir/Dialect.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

#include "backends/hopper/codegen/ir/Dialect.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "backends/hopper/codegen/ir/Attributes.cpp.inc"

#define GET_OP_CLASSES
#include "backends/hopper/codegen/ir/Ops.cpp.inc"

namespace tercet::hopper {

void HopperDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "backends/hopper/codegen/ir/Attributes.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "backends/hopper/codegen/ir/Ops.cpp.inc"
      >();
}

LayoutAttr LayoutAttr::of(Value tile) {
  return llvm::cast<LayoutAttr>(
      llvm::cast<RankedTensorType>(tile.getType()).getEncoding());
}

LayoutAttr LayoutAttr::of(MLIRContext *context, const gpu::LinearMap &places,
                          const gpu::LinearMap &threads) {
  return get(context, DenseI64ArrayAttr::get(context, places.getBases()),
             DenseI64ArrayAttr::get(context, threads.getBases()));
}

LogicalResult ConvertLayoutOp::verify() {
  constexpr size_t kLaneBits = 5;
  if (LayoutAttr::of(getSource()).getThreadMap().slice(kLaneBits) !=
      LayoutAttr::of(getResult()).getThreadMap().slice(kLaneBits))
    return emitOpError("would move elements between warps");
  return success();
}

} // namespace tercet::hopper
