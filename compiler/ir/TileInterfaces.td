#ifndef TERCET_TILE_INTERFACES
#define TERCET_TILE_INTERFACES

include "mlir/IR/OpBase.td"

def Tercet_TileDescriptor : AttrInterface<"TileDescriptor"> {
  let cppNamespace = "::tercet";
  let description = [{
    One multiply-accumulate instruction of a target: a small iteration space,
    the operands that it indexes, and how to emit it. Lists of operands give
    the inputs first and the accumulator last.
  }];
  let methods = [
    InterfaceMethod<"The extent of each dimension in one instruction.",
      "::llvm::SmallVector<int64_t>", "getNativeShape">,
    InterfaceMethod<"The dimensions that index each operand, outermost first.",
      "::llvm::SmallVector<::llvm::SmallVector<int64_t>>", "getOperandDims">,
    InterfaceMethod<"The element type of each operand.",
      "::llvm::SmallVector<::mlir::Type>", "getElementTypes">,
    InterfaceMethod<"Emits one instruction and gives the new accumulator.",
      "::mlir::Value", "emit",
      (ins "::mlir::OpBuilder &":$builder, "::mlir::Location":$loc,
           "::mlir::ValueRange":$inputs, "::mlir::Value":$accumulator)>,
  ];
}

#endif // TERCET_TILE_INTERFACES
