#include "backends/cpu/codegen/CpuBackend.h"

#include "backends/cpu/codegen/ChainKernel.h"
#include "backends/cpu/codegen/Descriptors.h"
#include "backends/cpu/codegen/DotKernel.h"
#include "backends/cpu/codegen/Extrema.h"
#include "backends/cpu/codegen/GeneralKernel.h"
#include "backends/cpu/codegen/ScatterKernel.h"
#include "backends/cpu/codegen/StripCache.h"
#include "backends/cpu/codegen/TiledKernel.h"
#include "backends/cpu/codegen/WeightLayout.h"
#include "compiler/Dump.h"
#include "compiler/codegen/Passes.h"
#include "compiler/codegen/native/Link.h"
#include "compiler/codegen/native/Native.h"

#include "mlir/IR/Threading.h"
#include "mlir/Transforms/Passes.h"

#include <mutex>

using namespace mlir;

namespace tercet::cpu {
namespace {

std::string describePath(const Matmul &matmul) {
  std::string epilogue = matmul.stage.epilogue ? " and an epilogue" : "";
  switch (matmul.layout) {
  case Matmul::Layout::AsGiven:
    return (matmul.b.isPlain() ? "tiles of inputs"
                               : "tiles of decoded inputs") +
           epilogue;
  case Matmul::Layout::Panels:
    return "tiles of a packed weight" + epilogue;
  case Matmul::Layout::Words:
    return "tiles of an encoded weight" + epilogue;
  case Matmul::Layout::Dots:
    return std::to_string(matmul.dotBits) + "-bit dots" + epilogue;
  }
  llvm_unreachable("every layout is listed");
}

/// Fills `library` with a module for each kernel, and gives the strip functions
/// that they call. Modules compile in parallel.
SmallVector<Strip> emitModules(ModuleOp library, ArrayRef<func::FuncOp> kernels,
                               const Target &target,
                               const CompileOptions &options,
                               CompiledKernels &compiled) {
  auto b = Builder::atBlockEnd(library.getLoc(), library.getBody());
  SmallVector<Strip> strips;
  auto addStrips = [&](ArrayRef<Strip> called) {
    for (const Strip &strip : called)
      if (!llvm::is_contained(strips, strip))
        strips.push_back(strip);
  };
  for (size_t ordinal = 0; ordinal < kernels.size(); ++ordinal) {
    func::FuncOp kernel = kernels[ordinal];
    Task task(b.create<ModuleOp>(kernel.getName()), kernel);
    auto &packings = compiled.packings.emplace_back();
    int64_t width =
        options.isEnabled(kVectorization) ? target.vectorBytes / 4 : 1;
    if (auto scatters = kernel.getOps<ScatterOp>(); !scatters.empty()) {
      emitScatterKernel(task, *scatters.begin(), width);
      compiled.paths.emplace_back("scatter");
      task.finish(ordinal);
      continue;
    }
    SmallVector<Part, 3> parts = getParts(kernel);
    std::optional<Matmul> matmul;
    if (options.isEnabled(kTiledContraction) && !parts[0].rowRank)
      matmul = Matmul::match(kernel, parts[0].stages[0], target,
                             options.isEnabled(kWeightPacking));
    if (parts.size() > 1) {
      addStrips(emitChainKernel(task, parts, target, width));
      compiled.paths.emplace_back("bands of a chain");
    } else if (matmul) {
      MatmulScope operands(task, *matmul, target);
      packings = getPackings(*matmul, operands.columns);
      compiled.paths.push_back(describePath(*matmul));
      if (matmul->layout == Matmul::Layout::Dots)
        emitDotKernel(operands, target);
      else
        addStrips(emitTiledKernel(operands));
    } else {
      compiled.paths.emplace_back(emitGeneralKernel(task, parts[0], width));
    }
    task.finish(ordinal);
  }
  return strips;
}

/// The first `kernels` modules of `library` are tasks.
LogicalResult placeBuffers(ModuleOp library, size_t kernels,
                           const CompileOptions &options) {
  PassManager passes(library->getName(), PassManager::Nesting::Implicit);
  if (options.isEnabled(kBufferPromotion))
    passes.nest<ModuleOp>().addPass(createPromoteBuffers());
  if (failed(passes.run(library)))
    return failure();
  for (auto [ordinal, module] :
       llvm::zip(llvm::seq(kernels), library.getOps<ModuleOp>()))
    placeScratch(module, ordinal);
  return success();
}

LogicalResult lowerModules(ModuleOp library, const Target &target,
                           const CompileOptions &options) {
  PassManager passes(library->getName(), PassManager::Nesting::Implicit);
  OpPassManager &each = passes.nest<ModuleOp>();
  each.addPass(createLowerTiles());
  each.addPass(createSimplify());
  each.addPass(createCSEPass());
  each.addPass(createLoopInvariantCodeMotionPass());
  if (options.isEnabled(kAlignment))
    each.addPass(createStateAlignment());
  if (options.checkAlignment)
    each.addPass(createCheckAlignment());
  addLoweringToLLVM(each, /*convertsBFloat16=*/false,
                    /*hasAvx512=*/target.vectorBytes == 64);
  return passes.run(library);
}

class CpuBackend final : public Backend {
  StringRef getName() const override { return "cpu"; }

  void registerDialects(DialectRegistry &registry) const override {
    registry.insert<CpuDialect>();
  }

  FailureOr<CompiledKernels>
  compile(MLIRContext &context, ArrayRef<func::FuncOp> kernels,
          const CompileOptions &options) const override {
    Location nowhere = UnknownLoc::get(&context);
    auto profile = options.profiles.find("cpu");
    std::string name =
        profile == options.profiles.end() ? "host" : profile->second;
    std::optional<Target> target = Target::get(name);
    if (!target)
      return emitError(nowhere, "there is no CPU '")
             << name
             << "'; give host, x86-64, x86-64-v2, x86-64-v3, x86-64-v4 or "
                "another of LLVM's names for an x86-64 CPU";

    context.loadDialect<CpuDialect, LLVM::LLVMDialect, memref::MemRefDialect,
                        scf::SCFDialect>();
    CompiledKernels compiled;
    compiled.features = target->features;
    OwningOpRef<ModuleOp> library = ModuleOp::create(nowhere);
    SmallVector<Strip> strips =
        emitModules(*library, kernels, *target, options, compiled);
    shortenExtrema(*library);
    StripCache cache(*target, options);
    auto b = Builder::atBlockEnd(nowhere, library->getBody());
    for (const Strip &strip : strips)
      if (!cache.find(strip))
        strip.define(b.create<ModuleOp>(strip.getName()));
    if (failed(placeBuffers(*library, kernels.size(), options)) ||
        failed(dump(*library, options, "cpu-kernels")) ||
        failed(lowerModules(*library, *target, options)))
      return failure();

    auto modules = llvm::to_vector(library->getOps<ModuleOp>());
    for (size_t ordinal = 0; ordinal < kernels.size(); ++ordinal)
      exportTask(modules[ordinal], ordinal);
    std::vector<std::string> objects(modules.size());
    std::mutex mutex;
    int started = 0;
    if (failed(failableParallelForEachN(
            &context, 0, modules.size(), [&](size_t i) noexcept {
              {
                std::scoped_lock lock(mutex);
                options.report("kernels", started++,
                               static_cast<int>(modules.size()));
              }
              FailureOr<std::string> object = compileObject(
                  modules[i], target->features, target->tuning, options);
              objects[i] = object.value_or("");
              return LogicalResult(object);
            })))
      return failure();

    // In the same order, whichever of them the cache had.
    llvm::StringMap<std::string> fresh;
    for (size_t i = kernels.size(); i < modules.size(); ++i)
      fresh[*modules[i].getName()] = std::move(objects[i]);
    objects.resize(kernels.size());
    for (const Strip &strip : strips)
      objects.push_back(cache.keep(strip, fresh.lookup(strip.getName())));

    FailureOr<std::string> code = linkSharedObject(nowhere, objects);
    if (failed(code))
      return failure();
    compiled.code = std::move(*code);
    return compiled;
  }
};

} // namespace

const Backend *getBackend() {
  static const CpuBackend backend;
  return &backend;
}

} // namespace tercet::cpu
