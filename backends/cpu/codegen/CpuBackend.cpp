#include "backends/cpu/codegen/CpuBackend.h"

#include "backends/cpu/abi/KernelAbi.h"
#include "backends/cpu/codegen/Choose.h"
#include "backends/cpu/codegen/Descriptors.h"
#include "backends/cpu/codegen/Emit.h"
#include "backends/cpu/codegen/Extrema.h"
#include "backends/cpu/codegen/MaskedStores.h"
#include "backends/cpu/codegen/Requantizing.h"
#include "backends/cpu/driver/CpuDriver.h"
#include "compiler/Backend.h"
#include "compiler/RunPasses.h"
#include "compiler/codegen/Passes.h"
#include "compiler/codegen/native/Link.h"
#include "compiler/codegen/native/Native.h"
#include "compiler/codegen/native/Passes.h"

#include "mlir/Transforms/Passes.h"

#include <mutex>

using namespace mlir;

namespace tercet::cpu {

namespace {

class Generator final : public CodeGenerator {
public:
  /// `variant` is empty if the target has no other.
  Generator(MLIRContext &context, CompileOptions options, Target target,
            std::string variant)
      : CodeGenerator(std::move(options)), nowhere(UnknownLoc::get(&context)),
        target(std::move(target)), variant(std::move(variant)) {
    PassManager passes(&context, ModuleOp::getOperationName(),
                       PassManager::Nesting::Implicit);
    passes.addPass(createPromoteBuffers());
    addLowering(passes);
    loadDialects(context, passes);
  }

private:
  std::string describe() const override {
    return target.describeInstructions() + " " + target.tuning;
  }

  Configuration choose(func::FuncOp kernel) const override {
    return cpu::choose(TypedKernel(kernel), target, options);
  }

  FailureOr<EmittedKernel> emit(func::FuncOp original,
                                const Configuration &configuration,
                                StringRef symbol) const override {
    TypedKernel kernel(original);
    OwningOpRef<ModuleOp> module =
        ModuleOp::create(original.getLoc(), original.getName());
    Task task(*module, *kernel.function);
    bool isValid = true;
    EmittedTask built = emitTask(task, kernel, target, options,
                                 {configuration, original.getLoc(), isValid});
    task.finish(symbol);
    if (!isValid)
      return failure();
    shortenExtrema(*module);
    if (options.isEnabled(kPeepholes))
      skipNarrowing(*module);
    if (options.isEnabled(kPeepholes) && target.vectorBytes == 32)
      avoidMaskedStores(*module);

    std::vector<std::string> features = listMatrixFeatures(*module);
    {
      std::scoped_lock lock(mutex);
      if (!target.isTrapped)
        needed.insert(features.begin(), features.end());
      if (task.hasFinishingTask())
        needed.insert(kFinishingFeature);
    }
    Compilation compile = [this, module = *module, symbol = symbol.str(),
                           features] {
      return compileTask(module, symbol, features);
    };
    EmittedKernel emitted{
        std::move(module), built.path, built.packings, compile, {}};
    for (const Microkernel &microkernel : built.microkernels)
      emitted.routines[microkernel.getName()] = [this, microkernel] {
        return compileMicrokernel(microkernel);
      };
    return emitted;
  }

  FailureOr<artifact::Executable>
  link(ArrayRef<CompiledKernel> kernels,
       ArrayRef<Objects> routines) const override {
    Objects objects;
    std::vector<Alias> aliases;
    for (auto [ordinal, kernel] : llvm::enumerate(kernels)) {
      llvm::append_range(objects, kernel.objects);
      for (const char *prefix : {kPlanPrefix, kTaskPrefix})
        aliases.push_back(
            {prefix + std::to_string(ordinal), prefix + kernel.symbol});
    }
    for (const Objects &routine : routines)
      llvm::append_range(objects, routine);
    FailureOr<std::string> code = linkSharedObject(nowhere, objects, aliases);
    if (failed(code))
      return failure();
    std::vector<std::string> features = target.features;
    llvm::append_range(features, needed);
    return artifact::Executable{.target = "cpu",
                                .features = features,
                                .code = std::move(*code),
                                .variant = variant};
  }

  void addLowering(OpPassManager &passes) const {
    passes.addPass(createLowerTiles());
    passes.addPass(createSimplify());
    passes.addPass(createCSEPass());
    passes.addPass(createLoopInvariantCodeMotionPass());
    if (options.isEnabled(kAlignment))
      passes.addPass(createStateAlignment());
    if (options.checkAlignment)
      passes.addPass(createCheckAlignment());
    passes.addPass(createKeepLoopsRolled());
    addLoweringToLLVM(passes, /*convertsBFloat16=*/false,
                      /*hasAvx512=*/target.vectorBytes == 64);
  }

  LogicalResult lower(ModuleOp module) const {
    PassManager passes(module->getName(), PassManager::Nesting::Implicit);
    addLowering(passes);
    return runAndVerify(passes, module, options);
  }

  FailureOr<Objects>
  compileLowered(ModuleOp module,
                 std::vector<std::string> features = {}) const {
    llvm::append_range(features, target.features);
    FailureOr<std::string> object =
        compileObject(module, features, target.tuning, options);
    return failed(object) ? FailureOr<Objects>() : Objects{std::move(*object)};
  }

  FailureOr<Objects>
  compileTask(ModuleOp module, StringRef symbol,
              const std::vector<std::string> &features) const {
    PassManager promotion(module->getName(), PassManager::Nesting::Implicit);
    if (options.isEnabled(kBufferPromotion))
      promotion.addPass(createPromoteBuffers());
    if (failed(promotion.run(module)))
      return failure();
    placeScratch(module, symbol);
    if (failed(lower(module)))
      return failure();
    exportTask(module, symbol);
    return compileLowered(module, features);
  }

  FailureOr<Objects> compileMicrokernel(const Microkernel &microkernel) const {
    OwningOpRef<ModuleOp> module =
        ModuleOp::create(nowhere, microkernel.getName());
    microkernel.define(*module);
    return failed(lower(*module)) ? FailureOr<Objects>()
                                  : compileLowered(*module);
  }

  Location nowhere;
  Target target;
  std::string variant;
  /// The features that the kernels so far need, beyond the target's.
  mutable std::set<std::string> needed;
  mutable std::mutex mutex;
};

class CpuBackend final : public Backend {
  StringRef getName() const override { return "cpu"; }

  void registerDialects(DialectRegistry &registry) const override {
    registry.insert<CpuDialect>();
  }

  FailureOr<CodeGenerators>
  createGenerators(MLIRContext &context,
                   const CompileOptions &options) const override {
    auto profile = options.profiles.find("cpu");
    std::string unknown;
    std::optional<std::vector<Target>> targets = Target::getAll(
        profile == options.profiles.end() ? "host" : profile->second, unknown);
    if (!targets)
      return emitError(UnknownLoc::get(&context), "there is no CPU '")
             << unknown
             << "'; give host, x86-64, x86-64-v2, x86-64-v3, x86-64-v4 or "
                "another of LLVM's names for an x86-64 CPU";

    context.loadDialect<CpuDialect, LLVM::LLVMDialect, memref::MemRefDialect,
                        scf::SCFDialect>();
    CodeGenerators generators;
    for (const Target &target : *targets) {
      std::string variant = targets->size() > 1 ? target.name : "";
      CompileOptions own = options;
      if (!own.dumpDirectory.empty() && !variant.empty())
        own.dumpDirectory += "/" + variant;
      generators.push_back(
          std::make_unique<Generator>(context, own, target, variant));
    }
    return generators;
  }

  const Driver *getHostDriver() const override { return &getDriver(); }
};

} // namespace

const Backend *getBackend() {
  static const CpuBackend backend;
  return &backend;
}

} // namespace tercet::cpu
