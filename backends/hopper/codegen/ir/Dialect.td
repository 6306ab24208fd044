include "compiler/ir/TileInterfaces.td"
include "mlir/IR/AttrTypeBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Hopper_Dialect : Dialect {
  let name = "tercet_hopper";
  let cppNamespace = "::tercet::hopper";
  let summary = "Hopper's descriptor for `tercet.tile`, and tiles in registers";
  let useDefaultAttributePrinterParser = 1;
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::LLVM::LLVMDialect",
                           "::mlir::vector::VectorDialect"];
}

def Hopper_Wgmma : AttrDef<Hopper_Dialect, "Wgmma",
                           [DeclareAttrInterfaceMethods<Tercet_TileDescriptor>]> {
  let mnemonic = "wgmma";
  let summary = "Starts a warpgroup's product of 64 rows by `columns`";
  let description = [{
    k spans 32 bytes. The operands are what one thread gives: for A its four
    registers or a matrix descriptor, for B a descriptor, and its share of the
    sums. With `overwrites`, the old sums are ignored. A transposed operand is
    not contiguous along k. The caller fences, commits and waits.
  }];
  let parameters = (ins "::mlir::Type":$a, "::mlir::Type":$b, "int64_t":$columns,
                        "bool":$a_in_registers, "bool":$a_transposed,
                        "bool":$b_transposed, "bool":$overwrites);
  let assemblyFormat = "`<` struct(params) `>`";
}

def Hopper_Layout : AttrDef<Hopper_Dialect, "Layout"> {
  let mnemonic = "layout";
  let summary = "Which thread holds which elements of a tile";
  let description = [{
    Two maps of compiler/codegen/gpu/LinearMap.h, whose XOR is an element's row-major
    index. One takes the element's place among those of a thread, and the other
    the thread's number: five bits for its lane, and the rest for its warp.
  }];
  let parameters = (ins "::mlir::DenseI64ArrayAttr":$places,
                        "::mlir::DenseI64ArrayAttr":$threads);
  let assemblyFormat = "`<` struct(params) `>`";
  let extraClassDeclaration = [{
    static LayoutAttr of(::mlir::Value tile);
    static LayoutAttr of(::mlir::MLIRContext *context, const gpu::LinearMap &places,
                         const gpu::LinearMap &threads);
    gpu::LinearMap getPlaceMap() const { return gpu::LinearMap(getPlaces()); }
    gpu::LinearMap getThreadMap() const { return gpu::LinearMap(getThreads()); }
  }];
}

// Elementwise ops on these are those of `arith`.
def Hopper_Tile : Type<
    And<[AnyStaticShapeTensor.predicate,
         CPred<"::llvm::isa_and_present<::tercet::hopper::LayoutAttr>("
               "::llvm::cast<::mlir::RankedTensorType>($_self).getEncoding())">]>,
    "a tensor with a layout", "::mlir::RankedTensorType">;

class Hopper_Op<string mnemonic, list<Trait> traits = []>
    : Op<Hopper_Dialect, mnemonic, traits>;

def Hopper_ReadOp : Hopper_Op<"read", [MemoryEffects<[MemRead]>]> {
  let summary = "Reads a tile from memory, in any layout";
  let description = [{
    Memory from `address` is seen as slots of `bits` each. `slots` is the linear
    map from an element's index to its slot, whose low bits it takes. An `i32` is
    an address in shared memory, and an `i64` that of a weight.
  }];
  let arguments = (ins AnyTypeOf<[I32, I64]>:$address, I64Attr:$bits, DenseI64ArrayAttr:$slots);
  let results = (outs Hopper_Tile:$result);
  let assemblyFormat =
      "$address `bits` $bits `slots` $slots attr-dict `:` type($address) `to` type($result)";
}

def Hopper_AssembleOp : Hopper_Op<"assemble", [Pure]> {
  let summary = "Makes a tile of the scalars that each thread holds";
  let description = [{
    `places` is the linear map from an element's place to its position among
    `elements`.
  }];
  let arguments = (ins Variadic<AnyType>:$elements, DenseI64ArrayAttr:$places);
  let results = (outs Hopper_Tile:$result);
  let assemblyFormat = [{
    $elements `places` $places attr-dict `:` type($elements) `to` type($result)
  }];
}

def Hopper_ConvertLayoutOp : Hopper_Op<"convert_layout",
    [AllElementTypesMatch<["source", "result"]>,
     AllShapesMatch<["source", "result"]>]> {
  let summary = "Moves elements among the threads of each warp";
  let description = [{
    They pass through shared memory from `scratch`, of which each warp touches
    only what its own rows take.
  }];
  let arguments = (ins Hopper_Tile:$source, I32:$scratch);
  let results = (outs Hopper_Tile:$result);
  let assemblyFormat =
      "$source `through` $scratch attr-dict `:` type($source) `to` type($result)";
  let hasVerifier = 1;
}

def Hopper_FragmentOp : Hopper_Op<"fragment", [Pure]> {
  let summary = "Packs a thread's elements from place `first` into four registers";
  let description = [{
    Elements whose column is `limit` or more become 0.
  }];
  let arguments = (ins Hopper_Tile:$source, I64Attr:$first, Optional<I32>:$limit);
  let results = (outs FixedVectorOfLengthAndType<[4], [I32]>:$result);
  let assemblyFormat = [{
    $source `[` $first `]` (`limit` $limit^)? attr-dict
    `:` type($source) `to` type($result)
  }];
}

def Hopper_ExtractOp : Hopper_Op<"extract",
    [Pure, AllElementTypesMatch<["source", "result"]>]> {
  let summary = "Gives a thread's element at a place";
  let arguments = (ins Hopper_Tile:$source, I64Attr:$place);
  let results = (outs AnyType:$result);
  let assemblyFormat =
      "$source `[` $place `]` attr-dict `:` type($source) `to` type($result)";
}
