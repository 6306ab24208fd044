include "compiler/ir/Base.td"
include "compiler/ir/TileInterfaces.td"

def Tercet_TileOp : Tercet_Op<"tile",
    [Pure, InferTypeOpAdaptor]> {
  let summary = "Accumulates a contraction of any number of register tiles";
  let description = [{
    The descriptor says how many inputs there are and what is done with them.
    The op covers a whole number of the descriptor's instructions along each
    dimension. Dimension `j` of input `i` is the descriptor's dimension
    `input_perms[i][j]` of that operand.

    ```mlir
    %sum = tercet.tile #tercet_cpu.fma<8 x f32> (%a, %b) into %c
        input_perms [[0, 1], [0, 1]]
        : (vector<6x1xf32>, vector<1x16xf32>) into vector<6x16xf32>
    ```
  }];
  let arguments = (ins Tercet_TileDescriptor:$descriptor,
                       Variadic<AnyVectorOfNonZeroRank>:$inputs,
                       AnyVectorOfNonZeroRank:$accumulator,
                       TypedArrayAttrBase<I64ArrayAttr,
                                          "permutations">:$input_perms);
  let results = (outs AnyVectorOfNonZeroRank:$result);
  let assemblyFormat = [{
    $descriptor ` ` `(` $inputs `)` `into` $accumulator
    `input_perms` $input_perms attr-dict
    `:` `(` type($inputs) `)` `into` type($accumulator)
  }];
  let extraClassDeclaration = [{
    /// The dimensions that index each operand, as the operand is stored.
    ::llvm::SmallVector<::llvm::SmallVector<int64_t>> getOperandDims();
    /// The extent of each dimension.
    ::llvm::SmallVector<int64_t> getShape();
    ::llvm::SmallVector<int64_t> getInputPerm(size_t input);
  }];
  let hasVerifier = 1;
}
