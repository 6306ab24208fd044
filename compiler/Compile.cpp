#include "compiler/Compile.h"

#include "compiler/Pipeline.h"
#include "compiler/codegen/native/Native.h"
#include "compiler/frontend/Import.h"
#include "compiler/ir/ErrorLog.h"
#include "compiler/ir/Threshold.h"
#include "runtime/abi/HostAbi.h"
#include "runtime/artifact/Writer.h"
#include "runtime/os/AvailableCpus.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/Support/ThreadPool.h"

using namespace mlir;

namespace tercet {

static OwningOpRef<ModuleOp> importFor(const std::string &modelPath,
                                       const CompileOptions &options,
                                       MLIRContext &context) {
  shrinkThresholds(context, options.thresholdSeed);
  options.report("import", 0, 1);
  return importModel(modelPath, context,
                     {.devices = options.devices,
                      .freeDimensions = options.freeDimensions,
                      .quantize = options.quantize,
                      .activations = options.activations,
                      .cacheType = options.cacheType,
                      .splitsTensors = options.split == Split::Tensor &&
                                       options.devices <= abi::kMaxDevices &&
                                       options.isEnabled(kShardPropagation),
                      .usesCollectives = options.isEnabled(kCollectives)});
}

/// `use` is given no module unless `keepsDispatches`.
static absl::Status compileFor(const std::string &modelPath,
                               const CompileOptions &options,
                               std::span<const Backend *const> backends,
                               bool keepsDispatches, Examiner use) {
  DialectRegistry registry;
  registerProgramDialects(registry);
  registerNativeDialects(registry);
  llvm::SetVector<const Backend *> targets;
  for (const std::string &name : options.targets) {
    auto found = std::ranges::find(backends, name, &Backend::getName);
    if (found == backends.end())
      return absl::InvalidArgumentError(
          "there is no target '" + name + "'; the targets are: " +
          llvm::join(llvm::map_range(backends, std::mem_fn(&Backend::getName)),
                     ", "));
    (*found)->registerDialects(registry);
    targets.insert(*found);
  }

  const Backend *host =
      *std::ranges::find_if(backends, &Backend::getHostDriver);
  host->registerDialects(registry);

  // MLIR's own pool would not heed a CPU quota.
  llvm::DefaultThreadPool threads(
      llvm::hardware_concurrency(os::countAvailableCpus()));
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  context.setThreadPool(threads);
  ErrorLog errors(context, options.warn);

  OwningOpRef<ModuleOp> module = importFor(modelPath, options, context);
  OwningOpRef<ModuleOp> dispatches;
  FailureOr<artifact::Contents> contents = failure();
  if (module)
    if (auto cache = ObjectCache::open(context, options); succeeded(cache))
      contents =
          runPipeline(*module, options, {targets.getArrayRef(), host, **cache},
                      keepsDispatches ? &dispatches : nullptr);
  if (failed(contents))
    return absl::InvalidArgumentError(errors.getText());
  options.report("weights", 0, 1);
  return use(*dispatches, *contents);
}

absl::Status compile(const std::string &modelPath,
                     const std::string &outputPath,
                     const CompileOptions &options,
                     std::span<const Backend *const> backends) {
  return compileFor(modelPath, options, backends, /*keepsDispatches=*/false,
                    [&](ModuleOp, const artifact::Contents &contents) {
                      return artifact::write(contents, outputPath);
                    });
}

absl::Status compileAndExamine(const std::string &modelPath,
                               const CompileOptions &options,
                               std::span<const Backend *const> backends,
                               Examiner examine) {
  return compileFor(modelPath, options, backends, /*keepsDispatches=*/true,
                    examine);
}

absl::Status compileToSchedule(const std::string &modelPath,
                               const CompileOptions &options,
                               const StageHooks &hooks) {
  DialectRegistry registry;
  registerProgramDialects(registry);
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  ErrorLog errors(context, options.warn);
  OwningOpRef<ModuleOp> module = importFor(modelPath, options, context);
  artifact::Contents contents;
  if (!module || failed(runStages(*module, options, hooks, contents)))
    return absl::InvalidArgumentError(errors.getText());
  return absl::OkStatus();
}

} // namespace tercet
