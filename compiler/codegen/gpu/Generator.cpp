#include "compiler/codegen/gpu/Generator.h"

#include "compiler/RunPasses.h"
#include "compiler/codegen/gpu/Emit.h"
#include "compiler/codegen/gpu/ir/Dialect.h"
#include "compiler/codegen/native/Link.h"
#include "compiler/codegen/native/Native.h"

using namespace mlir;

namespace tercet::gpu {

Generator::Generator(MLIRContext &context, const CompileOptions &options,
                     StringRef target, StringRef launcherPrefix)
    : CodeGenerator(options), nowhere(UnknownLoc::get(&context)),
      target(target), launcherPrefix(launcherPrefix) {
  context.loadDialect<GpuDialect, LLVM::LLVMDialect, math::MathDialect,
                      memref::MemRefDialect, scf::SCFDialect,
                      tensor::TensorDialect>();
  PassManager passes(&context, ModuleOp::getOperationName(),
                     PassManager::Nesting::Implicit);
  addLoweringToLLVM(passes);
  loadDialects(context, passes);
}

Configuration Generator::choose(func::FuncOp original) const {
  TypedKernel kernel(original);
  OwningOpRef<ModuleOp> scratch = ModuleOp::create(nowhere);
  HostFunction host(*scratch, *kernel.function, "scratch");
  return gpu::choose(*createLauncher(host, *kernel.function), kernel, *this);
}

FailureOr<EmittedKernel> Generator::emit(func::FuncOp original,
                                         const Configuration &configuration,
                                         StringRef symbol) const {
  TypedKernel kernel(original);
  EmittedKernel emitted;
  emitted.module = ModuleOp::create(original.getLoc(), original.getName());
  // The names of these two are those of their dumps.
  auto b = Builder::atBlockEnd(original.getLoc(), emitted.module->getBody());
  std::string name = target + "-" + original.getName().str();
  auto hostModule = b.create<ModuleOp>(name + "-launcher"),
       library = b.create<ModuleOp>(name);

  HostFunction host(hostModule, *kernel.function,
                    launcherPrefix + symbol.str());
  std::unique_ptr<Launcher> launcher = createLauncher(host, *kernel.function);
  bool isValid = true;
  emitted.path = emitKernel(*launcher, kernel, *this,
                            {configuration, original.getLoc(), isValid});
  if (!isValid)
    return failure();
  launcher->finish(library);
  emitted.packings = std::move(launcher->packings);
  emitted.compile = [this, hostModule,
                     compileEntries = prepareEntries(
                         *launcher, library)]() -> FailureOr<Objects> {
    FailureOr<Objects> objects = compileEntries();
    FailureOr<std::string> code = failed(objects) ? FailureOr<std::string>()
                                                  : compileLauncher(hostModule);
    if (failed(code))
      return failure();
    objects->push_back(std::move(*code));
    return objects;
  };
  return emitted;
}

FailureOr<std::string> Generator::compileLauncher(ModuleOp module) const {
  PassManager passes(module->getName(), PassManager::Nesting::Implicit);
  addLoweringToLLVM(passes);
  if (failed(runAndVerify(passes, module, options)))
    return failure();
  return compileObject(module, {}, "generic", options);
}

FailureOr<artifact::Executable>
Generator::link(ArrayRef<CompiledKernel> kernels, ArrayRef<Objects>) const {
  Objects launchers;
  std::vector<Alias> aliases;
  SmallVector<ArrayRef<std::string>> entries;
  for (auto [ordinal, kernel] : llvm::enumerate(kernels)) {
    launchers.push_back(kernel.objects.back());
    aliases.push_back({launcherPrefix + std::to_string(ordinal),
                       launcherPrefix + kernel.symbol});
    entries.push_back(ArrayRef(kernel.objects).drop_back());
  }
  FailureOr<std::string> code = linkSharedObject(nowhere, launchers, aliases);
  if (failed(code))
    return failure();
  artifact::Executable executable = pack(*code, entries);
  executable.target = target;
  return executable;
}

} // namespace tercet::gpu
