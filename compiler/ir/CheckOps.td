// Run-time checks. A check that fails ends the call with an error.

include "compiler/ir/Base.td"

def Tercet_RequireOp : Tercet_Op<"require", [MemoryEffects<[MemWrite]>]> {
  let summary = "Fails the call unless a condition holds";
  let description = [{
    The error names the op's location, then gives `message` with each `{}`
    replaced by the next of `values`. Text from a model belongs in the location
    and never in the message.

    ```mlir
    tercet.require %same, "sizes {} and {} do not broadcast" (%a, %b)
    ```
  }];
  let arguments = (ins I1:$condition, StrAttr:$message,
                       Variadic<Index>:$values);
  let assemblyFormat =
      "$condition `,` $message (` ` `(` $values^ `)`)? attr-dict";
  let hasVerifier = 1;
  let hasCanonicalizeMethod = 1;
}

def Tercet_CheckIndexOp : Tercet_Op<"check_index", [NoMemoryEffect]> {
  let summary = "Gives an index that is known to be in [0, size)";
  let description = [{
    With `wrap`, `size` is first added to a negative index. An index that is
    still out of range fails the call, naming the op's location, the index and
    the size. The op may stand in the body of a linalg op; an index whose
    result nothing needs is not checked.
  }];
  let arguments = (ins Index:$index, Index:$size, UnitAttr:$wrap);
  let results = (outs Index:$result);
  let assemblyFormat = "$index `,` $size (`wrap` $wrap^)? attr-dict";
  let extraClassDeclaration = [{
    static constexpr ::llvm::StringLiteral kMessage =
        "index {} is out of range for a dimension of size {}";
  }];
  let hasFolder = 1;
}
