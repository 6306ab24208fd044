// Prints what import makes of a model.

#include "compiler/frontend/Import.h"
#include "compiler/ir/Program.h"

#include "mlir/IR/AsmState.h"
#include "mlir/IR/Diagnostics.h"
#include "llvm/Support/CommandLine.h"

int main(int argc, char **argv) {
  llvm::cl::opt<std::string> path(llvm::cl::Positional, llvm::cl::Required,
                                  llvm::cl::desc("MODEL"));
  mlir::registerAsmPrinterCLOptions();
  llvm::cl::ParseCommandLineOptions(argc, argv, "Tercet's importer\n");

  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  context.printOpOnDiagnostic(false);
  context.getDiagEngine().registerHandler([](mlir::Diagnostic &diagnostic) {
    if (!llvm::isa<mlir::UnknownLoc>(diagnostic.getLocation()))
      llvm::errs() << tercet::describeLocation(diagnostic.getLocation())
                   << ": ";
    llvm::errs() << diagnostic << "\n";
  });
  mlir::OwningOpRef<mlir::ModuleOp> module = tercet::importModel(path, context);
  if (!module)
    return 1;
  module->print(llvm::outs());
  return 0;
}
