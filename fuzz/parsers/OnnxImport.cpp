// Imports the input as an ONNX model, which gives valid IR or a reason.

#include "compiler/frontend/Import.h"
#include "compiler/ir/ErrorLog.h"
#include "fuzz/parsers/InputFile.h"

#include "mlir/IR/Verifier.h"

using namespace tercet;

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer gives the name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  fuzz::InputFile file({data, size}, ".onnx");
  // Loading dialects takes far longer than most imports, but a context never
  // frees what it has made.
  constexpr int kRunsPerContext = 1000;
  static int runs = 0;
  static std::optional<mlir::MLIRContext> context;
  if (runs++ % kRunsPerContext == 0)
    context.emplace(mlir::MLIRContext::Threading::DISABLED);
  ErrorLog errors(*context);
  if (auto module = importModel(file.path, *context);
      module && failed(mlir::verify(*module)))
    llvm::report_fatal_error(llvm::Twine(errors.getText()));
  return 0;
}
