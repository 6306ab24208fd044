include "compiler/ir/TileInterfaces.td"
include "mlir/IR/AttrTypeBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Vulkan_Dialect : Dialect {
  let name = "tercet_vulkan";
  let cppNamespace = "::tercet::vulkan";
  let summary = "Vulkan's descriptors for `tercet.tile`, and what they need";
  let useDefaultAttributePrinterParser = 1;
  let dependentDialects = ["::mlir::spirv::SPIRVDialect", "::mlir::vector::VectorDialect"];
}

def Vulkan_Cooperative : AttrDef<Vulkan_Dialect, "Cooperative",
                                 [DeclareAttrInterfaceMethods<Tercet_TileDescriptor>]> {
  let mnemonic = "cooperative";
  let summary = "A subgroup's product of cooperative matrices";
  let description = [{
    `c[m, n] += a[m, k] * b[k, n]`, from f16 into f32 or from signed i8 into i32.
    Each operand is a matrix that has been cast to a vector of its shape.
  }];
  let parameters = (ins "::mlir::Type":$element, "int64_t":$m, "int64_t":$n, "int64_t":$k);
  let assemblyFormat = "`<` struct(params) `>`";
  let extraClassDeclaration = [{
    /// The operands are counted as for the tile op.
    ::mlir::VectorType getVectorType(int operand) const;
    ::mlir::Type getMatrixType(int operand) const;
  }];
}

def Vulkan_Dot : AttrDef<Vulkan_Dialect, "Dot",
                         [DeclareAttrInterfaceMethods<Tercet_TileDescriptor>]> {
  let mnemonic = "dot";
  let summary = "One thread's dot product of four signed bytes";
  let description = [{
    `c[m, n] += dot(a[m, k], b[k, n])`, where each element of a factor is a word
    that holds the four.
  }];
}

def Vulkan_AddressOp : Op<Vulkan_Dialect, "address", [Pure]> {
  let summary = "A SPIR-V pointer to a word of shared memory";
  let arguments = (ins MemRefRankOf<[I32], [1]>:$memref, Index:$index);
  let results = (outs AnyType:$pointer);
  let assemblyFormat = "$memref `[` $index `]` attr-dict `:` type($memref) `to` type($pointer)";
}
