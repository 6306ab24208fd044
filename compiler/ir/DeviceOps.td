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
