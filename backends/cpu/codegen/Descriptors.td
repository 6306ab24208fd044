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

    With 16 bits, a word holds two signed integers; that is `pmaddwd`. With 8,
    it holds four, signed in `a` and unsigned in `b`, and a word of `c` holds two
    16-bit sums. That is `pmaddubsw`, which saturates, so `b` must stay below 16
    and `c` can take 8 instructions.

    With VNNI, which is for 8 bits, it is `vpdpbusd`. A word of `c` is then one
    sum, and nothing saturates.
  }];
  let parameters = (ins "int64_t":$lanes, "int64_t":$bits,
                        DefaultValuedParameter<"bool", "false">:$vnni);
  let assemblyFormat = "`<` $lanes `,` $bits (`,` `vnni` `=` $vnni^)? `>`";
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
