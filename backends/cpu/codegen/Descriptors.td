include "compiler/ir/TileInterfaces.td"
include "mlir/IR/AttrTypeBase.td"

def Cpu_Dialect : Dialect {
  let name = "tercet_cpu";
  let cppNamespace = "::tercet::cpu";
  let summary = "The CPU's descriptors for `tercet.tile`";
  let useDefaultAttributePrinterParser = 1;
  let dependentDialects = ["::mlir::arith::ArithDialect",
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
