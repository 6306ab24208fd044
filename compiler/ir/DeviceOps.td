// Work on several logical devices.

include "compiler/ir/HostOps.td"

def Tercet_TransferOp : Tercet_Op<"transfer",
    [Pure, AllTypesMatch<["source", "result"]>]> {
  let summary = "Gives the same tensor on a logical device";
  let description = [{
    ```mlir
    %there = tercet.transfer %here to 1 : tensor<?x8xf32>
    ```

    `pull`, which the compiler decides, has the target's copy queue execute it
    and not the source's.
  }];
  let arguments = (ins AnyRankedTensor:$source, I64Attr:$device,
                       UnitAttr:$pull);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat =
      "$source `to` $device (`pull` $pull^)? attr-dict `:` type($source)";
  let hasVerifier = 1;
}

def Tercet_CollectiveOp : Tercet_Op<"collective", [Pure]> {
  let summary = "Has each of some devices give a part to every one of them";
  let description = [{
    ```mlir
    %r:2 = tercet.collective "all-reduce" %x, %y on [0, 1]
        : (tensor<?x8xf32>, tensor<?x8xf32>) -> (tensor<2x?x8xf32>, tensor<2x?x8xf32>)
    ```

    Each device has one source and one result. The sources have one shape.
    Result `k` stacks the parts that device `k` gets, in the devices' order:

    | `kind` | Part `i` of result `k` | What reads the result |
    |---|---|---|
    | `all-gather` | Source `i` | Joins the parts |
    | `all-reduce` | Source `i` | Adds them |
    | `all-to-all` | Row `k` of source `i` | Joins them |
    | `reduce-scatter` | Row `k` of source `i` | Adds them |

    So a sum has a fixed order whatever engine moves its terms, and is fused
    with the work that follows. Collectives.h builds all of that. `pull` is as
    in `tercet.transfer`.
  }];
  let arguments = (ins StrAttr:$kind, Variadic<AnyRankedTensor>:$sources,
                       DenseI64ArrayAttr:$devices, UnitAttr:$pull);
  let results = (outs Variadic<AnyRankedTensor>:$stacks);
  let assemblyFormat = [{
    $kind $sources `on` $devices (`pull` $pull^)? attr-dict `:`
    functional-type($sources, $stacks)
  }];
  let extraClassDeclaration = [{
    /// Whether each device gets its own row of a source, and not all of it.
    static bool scatters(::llvm::StringRef kind) {
      return kind == "all-to-all" || kind == "reduce-scatter";
    }
  }];
  let hasVerifier = 1;
}

def Tercet_ShardOp : Tercet_Op<"shard", [Pure, SameVariadicOperandSize]> {
  let summary = "Gives one shard of a sharded argument of the entry";
  let description = [{
    The caller has it as a tensor of its own, so this copies nothing. `number`
    counts the shards in row-major order.
  }];
  let arguments = (ins AnyRankedTensor:$whole, I64Attr:$number,
                       Variadic<Index>:$starts, Variadic<Index>:$sizes);
  let results = (outs AnyRankedTensor:$shard);
  let assemblyFormat = [{
    $number `of` $whole `[` $starts `]` `[` $sizes `]` attr-dict `:`
    type($whole) `->` type($shard)
  }];
}

def Tercet_JoinShardsOp : Tercet_Op<"join_shards",
    [Pure, AttrSizedOperandSegments]> {
  let summary = "Stands for a tensor that exists only as shards";
  let description = [{
    It is a sharded result of the entry, and copies nothing. `parts` says into
    how many each dimension is cut, and the shards are in row-major order.
  }];
  let arguments = (ins Variadic<AnyRankedTensor>:$shards, Variadic<Index>:$sizes,
                       DenseI64ArrayAttr:$parts, DenseI64ArrayAttr:$devices);
  let results = (outs AnyRankedTensor:$whole);
  let assemblyFormat = [{
    $shards `[` $sizes `]` `in` $parts `on` $devices attr-dict `:`
    type($shards) `->` type($whole)
  }];
}

def Tercet_KeepOp : Tercet_Op<"keep"> {
  let summary = "Has a tensor computed even if nothing reads it";
  let description = [{
    A scatter's indices are all checked if any of its result is needed, so none
    of its pieces may be dropped. This goes when dispatches are formed.
  }];
  let arguments = (ins AnyRankedTensor:$tensor);
  let assemblyFormat = "$tensor attr-dict `:` type($tensor)";
}

def Tercet_SendOp : Tercet_Op<"send"> {
  let summary = "Makes a buffer on another device, with the same bytes";
  let description = [{
    `from` is filled in together with the regions.
  }];
  let arguments = (ins Tercet_Buffer:$source, I64Attr:$device, UnitAttr:$pull,
                       TypeAttr:$contents,
                       DefaultValuedAttr<I64Attr, "0">:$from);
  let results = (outs Tercet_Buffer:$buffer);
  let assemblyFormat =
      "$source `to` $device (`pull` $pull^)? attr-dict `:` $contents";
}

def Tercet_ExchangeOp : Tercet_Op<"exchange"> {
  let summary = "Is a collective on buffers";
  let description = [{
    `contents` is the type of one part. The op's region is on the copy queue of
    the first device, and its timepoint covers the results of all.
  }];
  let arguments = (ins StrAttr:$kind, Variadic<Tercet_Buffer>:$sources,
                       DenseI64ArrayAttr:$devices, UnitAttr:$pull,
                       TypeAttr:$contents);
  let results = (outs Variadic<Tercet_Buffer>:$buffers);
  let assemblyFormat = [{
    $kind $sources `on` $devices (`pull` $pull^)? attr-dict `:` $contents `->`
    type($buffers)
  }];
}

def Tercet_Timepoint : TypeDef<Tercet_Dialect, "Timepoint"> {
  let mnemonic = "timepoint";
  let summary = "The moment when some regions are done";
}

def Tercet_ExecuteOp : Tercet_Op<"execute", [SingleBlock]> {
  let summary = "Gives work to a queue, and does not wait for it";
  let description = [{
    Each logical device has a queue for kernels and, with `copies`, one for
    transfers. A queue runs its regions in order, each after its `after`. The
    buffers may be passed on at once, but are written only by `done`.
  }];
  let arguments = (ins I64Attr:$device, UnitAttr:$copies,
                       Optional<Tercet_Timepoint>:$after);
  let results = (outs Tercet_Timepoint:$done, Variadic<Tercet_Buffer>:$buffers);
  let regions = (region SizedRegion<1>:$work);
  let assemblyFormat = [{
    `on` $device (`copies` $copies^)? (`after` $after^)?
    (`->` type($buffers)^)? attr-dict-with-keyword $work
  }];
}

def Tercet_ExportOp : Tercet_Op<"export",
    [HasParent<"ExecuteOp">, Terminator]> {
  let summary = "Gives the buffers of a region that are used after it";
  let arguments = (ins Variadic<Tercet_Buffer>:$buffers);
  let assemblyFormat = "($buffers^)? attr-dict";
}

def Tercet_JoinOp : Tercet_Op<"join", [Pure]> {
  let summary = "Gives the moment when all of some timepoints are reached";
  let arguments = (ins Variadic<Tercet_Timepoint>:$timepoints);
  let results = (outs Tercet_Timepoint:$all);
  let assemblyFormat = "$timepoints attr-dict";
}

def Tercet_AwaitOp : Tercet_Op<"await"> {
  let summary = "Has the host wait for a timepoint";
  let arguments = (ins Tercet_Timepoint:$timepoint);
  let assemblyFormat = "$timepoint attr-dict";
}
