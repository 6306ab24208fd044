include "compiler/ir/TileInterfaces.td"
include "mlir/IR/AttrTypeBase.td"

def Gpu_Dialect : Dialect {
  let name = "tercet_gpu";
  let cppNamespace = "::tercet::gpu";
  let summary = "The descriptor for `tercet.tile` that every GPU has";
  let useDefaultAttributePrinterParser = 1;
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::vector::VectorDialect"];
}

def Gpu_Fma : AttrDef<Gpu_Dialect, "Fma",
                         [DeclareAttrInterfaceMethods<Tercet_TileDescriptor>]> {
  let mnemonic = "fma";
  let summary = "Four multiply-adds of one thread";
  let description = [{
    Over (m, n, k) = (1, 4, 1): `c[m, n] += a[m, k] * b[k, n]`.
  }];
  let parameters = (ins "::mlir::Type":$element);
  let assemblyFormat = "`<` $element `>`";
}
