// Runs single passes, Tercet's or upstream's, on MLIR text.

#include "compiler/ir/Program.h"

#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  tercet::registerProgramDialects(registry);
  mlir::registerTransformsPasses();
  return mlir::asMainReturnCode(
      mlir::MlirOptMain(argc, argv, "Tercet's pass driver\n", registry));
}
