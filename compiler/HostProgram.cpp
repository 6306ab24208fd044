#include "compiler/HostProgram.h"

#include "compiler/Dump.h"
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

FailureOr<std::string> compileHostProgram(ModuleOp module,
                                          const CompileOptions &options,
                                          ObjectCache &cache) {
  options.report("host", 0, 1);
  module.setName("host");
  PassManager toCalls(module->getName(), PassManager::Nesting::Implicit);
  toCalls.addPass(createLowerHostOps());
  if (failed(toCalls.run(module)))
    return failure();

  auto compile = [&]() -> FailureOr<Objects> {
    PassManager passes(module->getName(), PassManager::Nesting::Implicit);
    passes.addPass(createCSEPass());
    addLoweringToLLVM(passes);
    if (failed(passes.run(module)) || failed(dump(module, options, "6-host")))
      return failure();
    FailureOr<std::string> code =
        compileObject(module, {}, "generic", options, /*onlyCalls=*/true);
    if (succeeded(code))
      code = linkSharedObject(UnknownLoc::get(module.getContext()), *code);
    return failed(code) ? FailureOr<Objects>() : Objects{*code};
  };
  FailureOr<std::string> description = describe(module);
  if (failed(description))
    return failure();
  FailureOr<Objects> objects =
      cache.getOrCompile(computeKey({"host", *description}), compile);
  return failed(objects) ? FailureOr<std::string>()
                         : std::move(objects->front());
}

} // namespace tercet
