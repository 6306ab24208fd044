// The host program. Each op is one entry of runtime/abi/HostAbi.h, which gives
// its meaning.

include "compiler/ir/Base.td"

def Tercet_Buffer : TypeDef<Tercet_Dialect, "Buffer"> {
  let mnemonic = "buffer";
  let summary = "A counted reference to a tensor's bytes on a device";
}

def Tercet_InputOp : Tercet_Op<"input"> {
  let summary = "Refers to one of the call's inputs";
  let arguments = (ins I64Attr:$position,
                       DefaultValuedAttr<I64Attr, "0">:$device);
  let results = (outs Tercet_Buffer:$buffer);
  let assemblyFormat = "$position attr-dict";
}

def Tercet_InputSizeOp : Tercet_Op<"input_size", [Pure]> {
  let summary = "Gives one size of an input";
  let arguments = (ins I64Attr:$position, I64Attr:$dimension);
  let results = (outs Index:$size);
  let assemblyFormat = "$position `[` $dimension `]` attr-dict";
}

def Tercet_WeightOp : Tercet_Op<"weight"> {
  let summary = "Refers to a constant of the artifact";
  let description = [{
    `slot` is given once the back ends have said how they want `value` laid out.
  }];
  let arguments = (ins ElementsAttr:$value, OptionalAttr<I64Attr>:$slot,
                       DefaultValuedAttr<I64Attr, "0">:$device);
  let results = (outs Tercet_Buffer:$buffer);
  let assemblyFormat = "(`slot` $slot^)? attr-dict $value";
}

def Tercet_AllocateOp : Tercet_Op<"allocate"> {
  let summary = "Makes an uninitialised buffer";
  let arguments = (ins I64Attr:$elementBits, Variadic<Index>:$sizes);
  let results = (outs Tercet_Buffer:$buffer);
  let assemblyFormat = "`[` $sizes `]` `bits` $elementBits attr-dict";
}

def Tercet_RetainOp : Tercet_Op<"retain"> {
  let summary = "Makes another reference to a buffer";
  let arguments = (ins Tercet_Buffer:$source);
  let results = (outs Tercet_Buffer:$buffer);
  let assemblyFormat = "$source attr-dict";
}

def Tercet_ReleaseOp : Tercet_Op<"release"> {
  let summary = "Gives a reference up";
  let arguments = (ins Tercet_Buffer:$buffer);
  let assemblyFormat = "$buffer attr-dict";
}

def Tercet_MakeWritableOp : Tercet_Op<"make_writable"> {
  let summary = "Trades a reference for one that may be written through";
  let arguments = (ins Tercet_Buffer:$source);
  let results = (outs Tercet_Buffer:$buffer);
  let assemblyFormat = "$source attr-dict";
}

def Tercet_LaunchOp : Tercet_Op<"launch", [AttrSizedOperandSegments]> {
  let summary = "Runs a kernel on buffers";
  let description = [{
    compiler/codegen/KernelInterface.h gives the order of the operands.
    `writes` are the positions of the buffers that it changes.
  }];
  let arguments = (ins FlatSymbolRefAttr:$kernel,
                       Variadic<Tercet_Buffer>:$buffers,
                       Variadic<I64>:$scalars,
                       DefaultValuedAttr<DenseI32ArrayAttr, "{}">:$writes,
                       DefaultValuedAttr<I64Attr, "0">:$device);
  let assemblyFormat = "$kernel `(` $buffers `)` `[` $scalars `]` attr-dict";
}

def Tercet_ReadOp : Tercet_Op<"read"> {
  let summary = "Copies one element of a buffer to the host";
  let arguments = (ins Tercet_Buffer:$buffer, Index:$element);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$buffer `[` $element `]` attr-dict `:` type($result)";
}

def Tercet_OutputOp : Tercet_Op<"output"> {
  let summary = "Hands a reference over as one of the call's results";
  let arguments = (ins I64Attr:$position, Tercet_Buffer:$buffer,
                       Variadic<Index>:$sizes,
                       DefaultValuedAttr<I64Attr, "0">:$device);
  let assemblyFormat = "$position `,` $buffer `[` $sizes `]` attr-dict";
}
