// The graph after fusion: kernels, and the places that call them.

include "compiler/ir/Base.td"

def Tercet_DispatchOp : Tercet_Op<"dispatch",
    [AttrSizedOperandSegments, NoMemoryEffect]> {
  let summary = "Calls a kernel on tensors";
  let description = [{
    The kernel is a `func.func` that takes `tensors`, then `scalars`, and
    returns the results. `sizes` are the dynamic sizes of all the results, in
    order. Where `tied[i]` is not -1, result `i` is `tensors[tied[i]]` updated
    in place.
  }];
  let arguments = (ins FlatSymbolRefAttr:$kernel,
                       Variadic<AnyRankedTensor>:$tensors,
                       Variadic<AnyType>:$scalars, Variadic<Index>:$sizes,
                       DenseI64ArrayAttr:$tied);
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let assemblyFormat = [{
    $kernel `(` $tensors `)` (`scalars` `(` $scalars^ `:` type($scalars) `)`)?
    (`sizes` `(` $sizes^ `)`)? `tied` $tied attr-dict
    `:` functional-type($tensors, $results)
  }];
  let hasVerifier = 1;
}
