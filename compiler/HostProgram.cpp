#include "compiler/HostProgram.h"

#include "compiler/Dump.h"
#include "compiler/codegen/native/Link.h"
#include "compiler/codegen/native/Native.h"
#include "compiler/codegen/native/Passes.h"
#include "compiler/ir/Ops.h"
#include "compiler/ir/Program.h"

#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace tercet {

/// The host program names weights by their slots, so it does not depend on
/// their values. It does name the nodes that it checks, allocates and launches
/// for.
static std::string describe(ModuleOp module) {
  std::string text = printForComparison(module);
  module.walk([&](Operation *op) {
    if (isa<CheckIndexOp, RequireOp>(op))
      text += describeLocation(op->getLoc()) + '\0';
  });
  return text;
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
  FailureOr<Objects> objects =
      cache.getOrCompile(computeKey({"host", describe(module)}), compile);
  return failed(objects) ? FailureOr<std::string>()
                         : std::move(objects->front());
}

} // namespace tercet
