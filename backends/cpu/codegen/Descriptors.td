include "compiler/ir/TileInterfaces.td"
include "mlir/IR/AttrTypeBase.td"

def Cpu_Dialect : Dialect {
  let name = "tercet_cpu";
  let cppNamespace = "::tercet::cpu";
  let summary = "The CPU's descriptors for `tercet.tile`";
  let useDefaultAttributePrinterParser = 1;
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::LLVM::LLVMDialect",
                           "::mlir::vector::VectorDialect"];
}

def Cpu_Fma : AttrDef<Cpu_Dialect, "Fma",
                      [DeclareAttrInterfaceMethods<Tercet_TileDescriptor>]> {
  let mnemonic = "fma";
  let summary = "Adds a broadcast scalar times a vector to a vector";
  let description = [{
    Over (m, n, k) = (1, lanes, 1): `c[m, n] += a[m, k] * b[k, n]`. For f32 that
    is one `vfmadd` with 16 lanes on AVX-512 and with 8 on AVX2, and a multiply
    and an add with 4 on any x86-64.
  }];
  let parameters = (ins "int64_t":$lanes, "::mlir::Type":$element);
  let assemblyFormat = "`<` $lanes `x` $element `>`";
}

def Cpu_ScaledFma : AttrDef<Cpu_Dialect, "ScaledFma",
                            [DeclareAttrInterfaceMethods<Tercet_TileDescriptor>]> {
  let mnemonic = "scaled_fma";
  let summary = "Adds a short sum of products, times a scale for each column";
  let description = [{
    Over (m, n, k) = (1, lanes, depth), in f32:
    `c[m, n] += sum(a[m, k] * b[k, n]) * scale[n]`.
  }];
  let parameters = (ins "int64_t":$lanes, "int64_t":$depth);
  let assemblyFormat = "`<` $lanes `,` $depth `>`";
}

def Cpu_Dot : AttrDef<Cpu_Dialect, "Dot",
                      [DeclareAttrInterfaceMethods<Tercet_TileDescriptor>]> {
  let mnemonic = "dot";
  let summary = "Adds dot products of the small integers in two words";
  let description = [{
    Over (m, n, k) = (1, lanes, 1), on i32 words:
    `c[m, n] += dot(a[m, k], b[k, n])`. There are 4, 8 or 16 lanes.

    | Form | A word holds | Instructions |
    |---|---|---|
    | `halves` | Two signed integers | `pmaddwd` |
    | `vnni` | Four bytes, signed in `a` and unsigned in `b` | `vpdpbusd` |
    | `emulated` | The same | Plain vector code |
    | `narrow` | The same, with `b` at most 128 | `pmaddubsw` and `pmaddwd` |
    | `split` | The same, with any `b`, whose top bits are multiplied apart | Twice those |
    | `small` | The same, and k is 2. See SmallWeights.h | Two `pmaddubsw` and one `pmaddwd` |
    | `nibbles` | The same, with `b` below 16 | `pmaddubsw` |

    With `signed_b`, `a` has the unsigned bytes and `b` the signed ones, which for
    `narrow` are within 64 of zero. `pmaddubsw` saturates, which those limits rule
    out. With `nibbles`, a word of `c` holds two 16-bit sums, and can take 8
    instructions.
  }];
  let parameters = (ins "int64_t":$lanes, StringRefParameter<>:$form,
                        DefaultValuedParameter<"bool", "false">:$signedB);
  let assemblyFormat = "`<` $lanes `,` $form (`,` `signed_b` `=` $signedB^)? `>`";
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    /// One row of the accumulator, with a single sum in each word.
    ::mlir::Value getSums(::mlir::ImplicitLocOpBuilder &b,
                          ::mlir::Value words) const;
  }];
}

def Cpu_Rescale : AttrDef<Cpu_Dialect, "Rescale",
                          [DeclareAttrInterfaceMethods<Tercet_TileDescriptor>]> {
  let mnemonic = "rescale";
  let summary = "Adds the integer sums of a block, scaled on both sides";
  let description = [{
    Over (m, n) = (1, lanes), from i32 to f32:
    `c[m, n] += sums[m, n] * a_scale[m] * b_scale[n]`.
  }];
  let parameters = (ins "int64_t":$lanes);
  let assemblyFormat = "`<` $lanes `>`";
}

def Cpu_PairDot : AttrDef<Cpu_Dialect, "PairDot",
                          [DeclareAttrInterfaceMethods<Tercet_TileDescriptor>]> {
  let mnemonic = "pair_dot";
  let summary = "Adds dot products of the pairs of bf16 in two words";
  let description = [{
    Over (m, n, k) = (1, 16, 1), from i32 words to f32:
    `c[m, n] += dot(a[m, k], b[k, n])`. That is AVX512-BF16's `vdpbf16ps`, which
    takes subnormal numbers for zero, and gives none. Its emulation in plain
    vector code does the same.
  }];
  let parameters = (ins "bool":$emulated);
  let assemblyFormat = "`<` struct(params) `>`";
}

def Cpu_Amx : AttrDef<Cpu_Dialect, "Amx",
                      [DeclareAttrInterfaceMethods<Tercet_TileDescriptor>]> {
  let mnemonic = "amx";
  let summary = "Multiplies two of AMX's tiles";
  let description = [{
    Over (m, n, k) = (16, 16, depth), on i32 words:
    `c[m, n] += dot(a[m, k], b[k, n])`. With sums of i32 that is `tdpbsud`, on
    words as `dot`'s form `vnni` has them, or `tdpbusd` with `signed_b`. With sums of f32 it is `tdpbf16ps`, on
    words as `pair_dot` has them, and subnormal numbers are lost likewise.

    Its operands must come from Amx.h, so that they stay in tile registers.
  }];
  let parameters = (ins "::mlir::Type":$sum, "int64_t":$depth, "bool":$emulated,
                        "bool":$signed_b);
  let assemblyFormat = "`<` struct(params) `>`";
}
