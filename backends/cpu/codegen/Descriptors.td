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

class Cpu_ByteDot<string name>
    : AttrDef<Cpu_Dialect, name,
              [DeclareAttrInterfaceMethods<Tercet_TileDescriptor>]> {
  let parameters = (ins "int64_t":$lanes, "int64_t":$quads);
  let assemblyFormat = "`<` $lanes `,` $quads `>`";
  let genVerifyDecl = 1;
}

def Cpu_Dot : Cpu_ByteDot<"Dot"> {
  let mnemonic = "dot";
  let summary = "Adds dot products of signed bytes and unsigned nibbles";
  let description = [{
    Over (m, n, k) = (1, lanes, quads), in i32: `c[m, n] += dot(a[m, k], b[k, n])`,
    where each word of `a` holds four signed bytes, and each of `b` four bytes
    below 16. That is a `pmaddubsw` for each quad, of which up to 8 add up in 16
    bits. There are 4 lanes with SSSE3, 8 with AVX2 and 16 with AVX-512BW.
  }];
}

def Cpu_ScaledDot : Cpu_ByteDot<"ScaledDot"> {
  let mnemonic = "scaled_dot";
  let summary = "Adds such dot products, offset and scaled on both sides";
  let description = [{
    As `dot`, with an i32 offset and with f32 scales and sums:
    `c[m, n] += (dot(a[m, k], b[k, n]) + offset[m, n]) * a_scale[m] * b_scale[n]`.
    The offset is added once for each instruction.
  }];
}
