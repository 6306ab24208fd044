include "compiler/ir/Base.td"
include "mlir/Interfaces/DestinationStyleOpInterface.td"

def Tercet_ScatterOp : Tercet_Op<"scatter",
    [DestinationStyleOpInterface, NoMemoryEffect,
     AllTypesMatch<["destination", "result"]>]> {
  let summary = "Writes windows of updates at positions that are data";
  let description = [{
    ```mlir
    // table[rows[n, 0], j] += updates[n, j]
    %sum = tercet.scatter %updates into %table[%rows]
        batch_dims [0] index_dims [0] update_dims [-1, 1]
        : tensor<?x8xf32> into tensor<?x8xf32>[tensor<?x1xi64>] {
    ^bb0(%old: f32, %update: f32):
      %new = arith.addf %old, %update : f32
      tercet.yield %new : f32
    }
    ```

    `indices` holds index vectors of signed integers along its last dimension.
    Its other dimensions are those of `updates` that `batch_dims` lists, in
    increasing order. The elements of `updates` that share an index vector are
    its window.

    The element of `updates` at `u` goes to the position `p` of the destination:

    - `p` starts as all zeros;
    - `p[index_dims[c]]` is component `c` of the index vector at
      `u[batch_dims]`, plus the size of that dimension if it is negative;
    - `u[d]` is then added to `p[update_dims[d]]`, for each `update_dims[d]`
      other than -1.

    Only a batch dimension may have -1, and no batch dimension may step along
    one of `index_dims`. The extent of a destination dimension is the size of
    the dimension of `updates` that steps along it, or 1 if none does. Outside
    `index_dims`, an extent greater than the size fails the call.

    Windows are applied one by one, in row-major order of their index vectors.
    Each element replaces the old one, or becomes what the region yields for the
    two. The region holds only `arith` and `math` ops on scalars, and may use
    scalars from outside.

    An index vector is in range if, for every component, `0 <= start` and
    `start + extent <= size`, where `start` has been wrapped. With
    `drop_out_of_range`, a window that is not in range is left out whole.
    Without it, the first component out of range in row-major order fails the
    call before anything is written, even if `updates` has no elements.

    `unique_indices` promises that no two updates go to the same position. Where
    two do, the value at that position is unspecified.

    | For | `updates` | `batch_dims` | `index_dims` | `update_dims` |
    |---|---|---|---|---|
    | `x[i[n], j[n], :]` | `n, w` | `[0]` | `[0, 1]` | `[-1, 2]` |
    | `x[r, i[r, n]]` | `r, n` | `[0, 1]` | `[1]` | `[0, -1]` |
    | `x[b, i[b] + s, :]` | `b, s, w` | `[0]` | `[1]` | `[0, 1, 2]` |
  }];
  let arguments = (ins AnyRankedTensor:$updates, AnyRankedTensor:$destination,
                       RankedTensorOf<[AnySignlessIntegerOrIndex]>:$indices,
                       DenseI64ArrayAttr:$batch_dims,
                       DenseI64ArrayAttr:$index_dims,
                       DenseI64ArrayAttr:$update_dims,
                       UnitAttr:$unique_indices, UnitAttr:$drop_out_of_range);
  let results = (outs AnyRankedTensor:$result);
  let regions = (region MaxSizedRegion<1>:$combiner);
  let assemblyFormat = [{
    $updates `into` $destination `[` $indices `]`
    `batch_dims` $batch_dims `index_dims` $index_dims `update_dims` $update_dims
    oilist(`unique_indices` $unique_indices
           | `drop_out_of_range` $drop_out_of_range) attr-dict
    `:` type($updates) `into` type($destination) `[` type($indices) `]`
    ($combiner^)?
  }];
  let extraClassDeclaration = [{
    /// For an extent other than 1, which fails as `CheckIndexOp` does. The
    /// values are the index as given, the extent and the size.
    static constexpr ::llvm::StringLiteral kWindowMessage =
        "index {} with a window of {} is out of range for a dimension of size {}";

    ::mlir::MutableOperandRange getDpsInitsMutable() {
      return getDestinationMutable();
    }
    /// The dimension of `updates` that steps along one of the destination.
    std::optional<int64_t> findUpdateDim(int64_t destinationDim);
  }];
  let hasVerifier = 1;
  let hasRegionVerifier = 1;
}

def Tercet_YieldOp : Tercet_Op<"yield",
    [HasParent<"ScatterOp">, Pure, Terminator]> {
  let summary = "Gives the combined element";
  let arguments = (ins AnyType:$value);
  let assemblyFormat = "$value attr-dict `:` type($value)";
}
