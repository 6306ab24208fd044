// What a kernel computes, where that is more than one plain `linalg.generic`.
//
// Each op holds its own decomposition: a region of the generics that it stands
// for, which use values from outside freely and keep the locations of the
// model's nodes. The op's attributes say what was recognised in them, so that no
// back end has to recognise it again. KernelOps.h has the accessors.

include "compiler/ir/Base.td"

class Tercet_KernelOp<string mnemonic>
    : Tercet_Op<mnemonic, [NoRegionArguments, RecursiveMemoryEffects, SingleBlock]> {
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let regions = (region SizedRegion<1>:$region);
  let hasRegionVerifier = 1;
}

def Tercet_ReductionOp : Tercet_KernelOp<"reduction"> {
  let summary = "A reduction, and perhaps an epilogue";
  let description = [{
    An epilogue is an elementwise generic that alone uses the reduction's result,
    and reads it through the identity map. It can therefore take each element
    from a register.
  }];
  let assemblyFormat = "attr-dict `->` type($results) $region";
}

def Tercet_ContractionOp : Tercet_KernelOp<"contraction"> {
  let summary = "A sum of products of two factors, and perhaps an epilogue";
  let description = [{
    `C[batch, rows, columns] += A[batch, rows, depth] * B[batch, depth, columns]`,
    where each of the four names a list of the product's loops. A factor is any
    arithmetic on one tensor's elements and on scales and zero points, under any
    linear indexing, so convolutions and quantised matmuls are contractions too.
    The epilogue is as in `tercet.reduction`, which is the decomposition. With
    `group`, B has a matrix for each point of that loop, and each row chooses one
    (`Contraction::Groups`).

    ```mlir
    %y = tercet.contraction batch [] rows [0] columns [1] depth [2] -> tensor<8x8xf32> {
      %sums = linalg.generic ...
      %biased = linalg.generic ... ins(%sums, %bias) ...
      tercet.results %biased : tensor<8x8xf32>
    }
    ```
  }];
  let arguments = (ins DenseI64ArrayAttr:$batch, DenseI64ArrayAttr:$rows,
                       DenseI64ArrayAttr:$columns, DenseI64ArrayAttr:$depth,
                       OptionalAttr<I64Attr>:$group);
  let assemblyFormat = [{
    `batch` $batch `rows` $rows `columns` $columns `depth` $depth
    (`group` $group^)? attr-dict `->` type($results) $region
  }];
}

def Tercet_RowsOp : Tercet_KernelOp<"rows"> {
  let summary = "Generics that pass only rows to each other, as a softmax's do";
  let description = [{
    The first `rank` loops of every generic are parallel, and lead the indices of
    all that the generics pass on. One point of those loops is a row, and all the
    generics can run on one row before any runs on the next.
  }];
  let arguments = (ins I32Attr:$rank);
  let assemblyFormat = "`rank` $rank attr-dict `->` type($results) $region";
}

def Tercet_AttentionOp : Tercet_KernelOp<"attention"> {
  let summary = "Scores, a softmax of each of their rows, and its product with the values";
  let description = [{
    The region has a `tercet.contraction` for the scores, `tercet.rows` for the
    softmax, and a `tercet.contraction` for the output. Each passes the next one
    tensor, whose last dimension runs over the keys. Both contractions sum in
    f32. The softmax is whatever the model wrote, with its scale, bias and mask.

    Before those may come a generic that gathers the keys, and one that gathers
    the values, as from the pages of a cache. Their results are never stored.

    `score_rows` and `output_rows` are the loops of the two contractions that pick
    a row, of which the last runs over the queries.

    The flags say what is known to be masked, for query `i` and key `j`:

    - `causal`: every key with `j > i + c`, for some `c`;
    - `window`: every key with `j < i + c`, or before a start that is data;
    - `length`: every key from a length on, which may differ by row.

    A mask that is itself an input sets none.
  }];
  let arguments = (ins DenseI64ArrayAttr:$scoreRows, DenseI64ArrayAttr:$outputRows,
                       UnitAttr:$causal, UnitAttr:$window, UnitAttr:$length);
  let assemblyFormat = [{
    (`causal` $causal^)? (`window` $window^)? (`length` $length^)?
    `score_rows` $scoreRows `output_rows` $outputRows attr-dict
    `->` type($results) $region
  }];
}

def Tercet_ResultsOp : Tercet_Op<"results", [Pure, Terminator,
    ParentOneOf<["AttentionOp", "ContractionOp", "ReductionOp", "RowsOp"]>]> {
  let summary = "Gives the results of the op that holds it";
  let arguments = (ins Variadic<AnyRankedTensor>:$values);
  let assemblyFormat = "$values attr-dict `:` type($values)";
}
