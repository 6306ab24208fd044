#ifndef TERCET_BASE
#define TERCET_BASE

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Tercet_Dialect : Dialect {
  let name = "tercet";
  let cppNamespace = "::tercet";
  let summary = "What Tercet needs beyond upstream MLIR";
  let useDefaultTypePrinterParser = 1;
  let hasConstantMaterializer = 1;
  let dependentDialects = ["::mlir::arith::ArithDialect"];
}

class Tercet_Op<string mnemonic, list<Trait> traits = []>
    : Op<Tercet_Dialect, mnemonic, traits>;

#endif // TERCET_BASE
