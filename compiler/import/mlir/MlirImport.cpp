#include "compiler/import/mlir/MlirImport.h"

#include "compiler/import/mlir/Entry.h"

#include "mlir/Parser/Parser.h"

using namespace mlir;

namespace tercet {

OwningOpRef<ModuleOp> importMlir(StringRef path, MLIRContext &context) {
  OwningOpRef<ModuleOp> module =
      parseSourceFile<ModuleOp>(path, ParserConfig(&context));
  if (!module || failed(isolateEntry(*module)))
    return nullptr;
  return module;
}

} // namespace tercet
