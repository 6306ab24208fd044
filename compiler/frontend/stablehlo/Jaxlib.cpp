#include "compiler/frontend/stablehlo/Jaxlib.h"

#include "compiler/TemporaryFolder.h"
#include "compiler/frontend/builder/Names.h"

#include "mlir/IR/Diagnostics.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Program.h"

using namespace mlir;

namespace tercet {
namespace {

constexpr int kLacksJaxlib = 3;
constexpr StringLiteral kConversion = R"python(
import sys
sys.path[:] = filter(None, sys.path)
try:
    from jaxlib.mlir import ir, passmanager
    from jaxlib.mlir._mlir_libs import _jax_mlir_ext
    from jaxlib.mlir.dialects import chlo, sdy, stablehlo
except ImportError:
    sys.exit(3)
_jax_mlir_ext.register_dialects(registry := ir.DialectRegistry())
with ir.Context() as context, open(sys.argv[2], "wb") as generic:
    context.append_dialect_registry(registry)
    for dialect in chlo, sdy, stablehlo:
        dialect.register_dialect(context)
    stablehlo.register_stablehlo_passes()
    passes = f"vhlo-to-version{{target={stablehlo.get_current_version()}}},vhlo-legalize-to-stablehlo"
    try:
        module = ir.Module.parseFile(sys.argv[1]).operation
        is_portable = any(op.operation.name.startswith("vhlo.") for op in module.regions[0].blocks[0])
        passmanager.PassManager.parse(f"builtin.module({passes * is_portable})").run(module)
        passmanager.PassManager.parse("builtin.module(func.func(chlo-legalize-to-stablehlo))").run(module)
    except ir.MLIRError as error:
        sys.exit(str(error))
    module.print(file=generic, binary=True, print_generic_op_form=True, enable_debug_info=True)
)python";

bool mentionsStableHlo(StringRef path) {
  auto file = llvm::MemoryBuffer::getFile(path);
  return file && llvm::any_of(ArrayRef<StringRef>{"stablehlo.", "StableHLO_v",
                                                  "chlo.", "vhlo.",
                                                  StringRef("stablehlo\0", 10)},
                              [&](StringRef word) {
                                return (*file)->getBuffer().contains(word);
                              });
}

bool needsLegalizing(ModuleOp module) {
  return module
      .walk([](Operation *op) {
        StringRef dialect = op->getName().getDialectNamespace();
        return dialect == "chlo" || dialect == "vhlo" ? WalkResult::interrupt()
                                                      : WalkResult::advance();
      })
      .wasInterrupted();
}

/// Gives the exit status.
int convert(StringRef path, StringRef generic, StringRef log) {
  const char *chosen = std::getenv("TERCET_PYTHON");
  llvm::ErrorOr<std::string> python =
      llvm::sys::findProgramByName(chosen ? chosen : "python3");
  if (!python || !llvm::sys::fs::can_execute(*python))
    return kLacksJaxlib;
  return llvm::sys::ExecuteAndWait(*python,
                                   {*python, "-c", kConversion, path, generic},
                                   std::nullopt, {StringRef(), log, log});
}

} // namespace

OwningOpRef<ModuleOp>
parseWithJaxlib(StringRef path, MLIRContext &context,
                function_ref<OwningOpRef<ModuleOp>(StringRef)> parse) {
  if (!mentionsStableHlo(path))
    return parse(path);
  std::vector<Diagnostic> errors;
  {
    ScopedDiagnosticHandler handler(&context, [&](Diagnostic &error) {
      errors.push_back(std::move(error));
    });
    if (OwningOpRef<ModuleOp> module = parse(path);
        module && !needsLegalizing(*module))
      return module;
  }
  Location nowhere = UnknownLoc::get(&context);
  TemporaryFolder folder;
  if (llvm::Error error = folder.create()) {
    emitError(nowhere, llvm::toString(std::move(error)));
    return nullptr;
  }
  auto generic = folder.getPath("generic.mlir"),
       messages = folder.getPath("messages");
  int status = convert(path, generic, messages);
  if (status == 0)
    return parse(generic);
  if (status != kLacksJaxlib) {
    auto log = llvm::MemoryBuffer::getFile(messages);
    emitError(nowhere) << "jaxlib cannot read " << path << ": "
                       << frontend::escape(
                              log ? (*log)->getBuffer().trim().take_front(600)
                                  : "");
    return nullptr;
  }
  for (Diagnostic &error : errors)
    context.getDiagEngine().emit(std::move(error));
  emitError(nowhere)
      << "Tercet reads only StableHLO's generic form by itself. For any other, "
         "`pip install jaxlib`, or convert the file with "
         "`stablehlo-opt --chlo-legalize-to-stablehlo "
         "--mlir-print-op-generic`, after `stablehlo-translate --deserialize` "
         "if it is a portable artifact";
  return nullptr;
}

} // namespace tercet
