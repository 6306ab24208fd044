#include "compiler/HostProgram.h"

#include "compiler/Dump.h"
#include "compiler/RunPasses.h"
#include "compiler/codegen/native/Link.h"
#include "compiler/codegen/native/Native.h"
#include "compiler/codegen/native/Passes.h"

#include "mlir/Bytecode/BytecodeWriter.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace tercet {

/// The host program names weights by their slots, so it does not depend on
/// their values. Bytecode is quicker to write than text, and has the locations
/// by which the program names nodes.
static FailureOr<std::string> describe(ModuleOp module) {
  std::string bytes;
  llvm::raw_string_ostream stream(bytes);
  if (failed(writeBytecodeToFile(module, stream)))
    return failure();
  return bytes;
}

static void addLowering(OpPassManager &passes) {
  passes.addPass(createCSEPass());
  addLoweringToLLVM(passes);
}

static FailureOr<Objects> compile(ModuleOp module,
                                  const CompileOptions &options) {
  PassManager passes(module->getName(), PassManager::Nesting::Implicit);
  addLowering(passes);
  if (failed(runAndVerify(passes, module, options)) ||
      failed(dump(module, options, "6-host")))
    return failure();
  FailureOr<std::string> code =
      compileObject(module, {}, "generic", options, /*onlyCalls=*/true);
  if (succeeded(code))
    code = linkSharedObject(UnknownLoc::get(module.getContext()), *code);
  return failed(code) ? FailureOr<Objects>() : Objects{*code};
}

FailureOr<Job> prepareHostProgram(ModuleOp module,
                                  const CompileOptions &options,
                                  Objects &objects) {
  module.setName("host");
  PassManager toCalls(module->getName(), PassManager::Nesting::Implicit);
  toCalls.addPass(createLowerHostOps());
  if (failed(toCalls.run(module)))
    return failure();
  FailureOr<std::string> description = describe(module);
  if (failed(description))
    return failure();
  OpPassManager passes(module->getName(), PassManager::Nesting::Implicit);
  addLowering(passes);
  loadDialects(*module.getContext(), passes);
  return Job{
      computeKey({"host", *description, std::to_string(options.thresholdSeed)}),
      [module, &options] { return compile(module, options); }, &objects};
}

} // namespace tercet
