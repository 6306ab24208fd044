// Runs single passes, Tercet's or upstream's, on MLIR text.

#include "backends/Backends.h"
#include "cli/tools/KernelPasses.h"
#include "compiler/Backend.h"
#include "compiler/codegen/Passes.h"
#include "compiler/codegen/native/Native.h"
#include "compiler/codegen/native/Passes.h"
#include "compiler/devices/Passes.h"
#include "compiler/graph/Passes.h"
#include "compiler/ir/Program.h"
#include "compiler/schedule/Passes.h"

#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  tercet::registerProgramDialects(registry);
  tercet::registerNativeDialects(registry);
  for (const tercet::Backend *backend : tercet::getBackends()) {
    backend->registerDialects(registry);
    backend->registerPasses();
  }

  mlir::registerTransformsPasses();
  tercet::registerGraphPasses();
  tercet::registerDevicesPasses();
  tercet::registerSchedulePasses();
  tercet::registerCodegenPasses();
  tercet::registerNativePasses();
  tercet::registerKernelPasses();

  // Graph passes share their context's table of lazy parameters. The compiler
  // gives them one function, but a test's file has many.
  std::string serial = "--mlir-disable-threading";
  std::vector<char *> arguments(argv, argv + argc);
  arguments.insert(arguments.begin() + 1, serial.data());
  return mlir::asMainReturnCode(mlir::MlirOptMain(
      argc + 1, arguments.data(), "Tercet's pass driver\n", registry));
}
