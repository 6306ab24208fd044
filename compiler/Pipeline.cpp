// Everything that happens to a program after import, in order.

#include "compiler/Pipeline.h"
#include "compiler/RunPasses.h"
#include "compiler/Sites.h"

#include "compiler/Dump.h"
#include "compiler/HostProgram.h"
#include "compiler/KernelSet.h"
#include "compiler/Tuning.h"
#include "compiler/codegen/Passes.h"
#include "compiler/devices/Passes.h"
#include "compiler/devices/Placements.h"
#include "compiler/devices/State.h"
#include "compiler/frontend/ImportOptions.h"
#include "compiler/frontend/Signature.h"
#include "compiler/graph/Passes.h"
#include "compiler/ir/Placement.h"
#include "compiler/ir/Program.h"
#include "compiler/schedule/Passes.h"
#include "compiler/weights/Initializers.h"
#include "compiler/weights/Weights.h"
#include "runtime/abi/HostAbi.h"

#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace tercet {
namespace {

struct Settings : CompileOptions {
  /// Whether the program may use any logical device but the first.
  bool isSpread = false;
};

void addPlacement(OpPassManager &passes, const Settings &options) {
  if (options.isSpread)
    passes.addPass(
        createPlace({.mayPush = options.transfer != TransferPolicy::Pull,
                     .mayPull = options.transfer != TransferPolicy::Push}));
}

void addShapes(OpPassManager &passes, const Settings &) {
  // Checks come first: later passes assume that shapes are valid, and may drop
  // the ops that would have shown otherwise.
  passes.addPass(createInsertShapeChecks());
  passes.addPass(createResolveSizes());
}

void addNormalization(OpPassManager &passes) {
  passes.addPass(createNormalizeGenerics());
  passes.addPass(createSimplify());
  passes.addPass(createResolveSizes());
}

/// Leaves only generics, and finds what depends on weights alone.
void addGenerics(OpPassManager &passes, const Settings &options) {
  if (options.isEnabled(kFusion))
    passes.addPass(createPadBeforeDecoding());
  if (options.isEnabled(kIntegerPools))
    passes.addPass(createPoolBeforeDecoding());
  // A 1x1 convolution shows its window only until unit dimensions go.
  if (options.isEnabled(kChannelsLast))
    passes.addPass(createMoveChannelsLast());
  passes.addPass(createLowerToGenerics());
  // Nothing has been folded yet. Scales without NaN need not be expanded.
  if (options.isEnabled(kConstantFolding))
    passes.addPass(createMarkWeightsWithoutNaN());
  passes.addPass(createExpandUnfoldable());
  passes.addPass(createSimplify());
  passes.addPass(createResolveSizes());
  if (options.isEnabled(kConstantFolding))
    passes.addPass(createDropProvedChecks());
  passes.addPass(createDropUnitDims());
  addNormalization(passes);
  // A gather would otherwise decode the matrices that it takes.
  if (options.isEnabled(kGroupedMatmul) && options.isEnabled(kTiledContraction))
    passes.addPass(createGroupContractions());
  // Folding would dequantise small weights, and general fusion would cancel an
  // activation's quantisation against its dequantisation.
  if (options.isEnabled(kFusion)) {
    passes.addPass(createFuseDequantization());
    addNormalization(passes);
  }
  // Once fused with work on inputs, work on weights can no longer be taken out.
  // An initialiser does its own transposes, and then needs no copy of a weight.
  if (options.isEnabled(kConstantFolding) && options.isEnabled(kInitializers)) {
    passes.addPass(createFoldConstants({.movesLarge = false}));
    passes.addPass(createOutlineInitializers());
  }
}

void addFusion(OpPassManager &passes, const Settings &options) {
  if (options.isEnabled(kConstantFolding)) {
    passes.addPass(createSimplify());
    passes.addPass(createFoldConstants());
  }
  // Contractions now read their weights as stored, so those can be weighed and
  // cut. Transfers then keep fusion from crossing devices.
  if (options.isSpread) {
    passes.addPass(createSimplify());
    if (options.split == Split::Pipeline)
      passes.addPass(createSplitPipeline({options.devices}));
    passes.addPass(createShard(
        {.devices = options.split == Split::Tensor ? options.devices : 1,
         .propagates = options.isEnabled(kShardPropagation),
         .usesCollectives = options.isEnabled(kCollectives)}));
    passes.addPass(createLowerToGenerics());
    addNormalization(passes);
    passes.addPass(createDropUnitDims());
    addNormalization(passes);
    if (options.isEnabled(kConstantFolding))
      passes.addPass(createFoldConstants());
    passes.addPass(createSimplify());
  }
  addPlacement(passes, options);
  if (options.isEnabled(kFusion)) {
    passes.addPass(createWidenScatterWindows());
    passes.addPass(createShareRepeats());
    // Ops that were replaced would count as users of their operands.
    passes.addPass(createSimplify());
    passes.addPass(
        createFuseElementwise({.masks = options.isEnabled(kMaskFusion)}));
    passes.addPass(createReadSlicesInPlace());
    addNormalization(passes);
  }
  if (options.isEnabled(kConstantFolding)) {
    passes.addPass(createMarkWeightsWithoutNaN());
    passes.addPass(createMarkModerateScales());
    if (options.isEnabled(kNarrowWeights))
      passes.addPass(createMarkNarrowWeights());
  }
  if (options.isEnabled(kSplitReduction))
    passes.addPass(createSplitReductions());
  // Kernels and the host program are built from arith alone.
  passes.addPass(createLowerAffinePass());
  passes.addPass(createGuardDivision());
}

void addDispatches(OpPassManager &passes, const Settings &options) {
  passes.addPass(
      createRaiseKernels({.fuse = options.isEnabled(kFusion),
                          .gathers = options.isEnabled(kPagedAttention)}));
  if (!options.isEnabled(kAttention) || !options.isEnabled(kTiledContraction))
    passes.addPass(createDecomposeKernels(
        {.contractions = !options.isEnabled(kTiledContraction)}));
  // A CPU has no launches to save, and all targets share the kernels.
  passes.addPass(createFormDispatches(
      {.fuse = options.isEnabled(kFusion),
       .compounds = options.isEnabled(kFusion) &&
                    options.isEnabled(kLaunchFusion) && !options.isSpread &&
                    !llvm::is_contained(options.targets, "cpu")}));
  // Again, for the ops that have been made or merged since.
  addPlacement(passes, options);
  if (options.isEnabled(kInPlace))
    passes.addPass(createDelayUpdates());
}

void addSchedule(OpPassManager &passes, const Settings &options) {
  passes.addPass(createConvertToBuffers());
  passes.addPass(
      createCountReferences({.reuse = options.isEnabled(kBufferReuse),
                             .inPlace = options.isEnabled(kInPlace)}));
  if (options.isEnabled(kAlignment))
    passes.addPass(createProveLaunchAlignment());
  passes.addPass(createFormRegions());
  passes.addPass(createVerifyTimepoints());
}

/// Decides `isSpread`, tells placement of donations, and shards the signature.
FailureOr<Settings> settle(func::FuncOp entry, const CompileOptions &options,
                           artifact::Contents &contents) {
  Location nowhere = UnknownLoc::get(entry.getContext());
  bool isAnnotated = hasPlacements(entry);
  bool isSplit = entry->getParentOp()->hasAttr(kAlreadySplitAttr);
  if (options.split != Split::None) {
    if (isAnnotated && !isSplit)
      return emitError(nowhere, "the model says where its ops run, and --split "
                                "is for one that does not; leave it out");
    if (options.devices < 1 || options.devices > abi::kMaxDevices)
      return emitError(nowhere, "--split needs a list of 1 to ")
             << abi::kMaxDevices << " devices; give it with --device";
  }
  Settings settings{options, isAnnotated || (options.split != Split::None &&
                                             options.devices > 1)};
  if (isSplit)
    settings.split = Split::None;
  for (auto [position, input] : llvm::enumerate(contents.inputs))
    if (settings.isSpread && input.donatedTo)
      entry.setArgAttr(position, kDonatedAttr,
                       OpBuilder(entry).getI64IntegerAttr(*input.donatedTo));
  if (settings.isSpread && settings.split == Split::Tensor &&
      options.isEnabled(kShardPropagation))
    shardState(entry, contents, options.devices);
  if (failed(describeShardings(entry, contents)))
    return failure();
  return settings;
}

/// An initialiser goes the way of any program, for the machine that compiles.
LogicalResult addInitializers(ModuleOp module, const CompileOptions &options,
                              const Toolchain &toolchain) {
  return bindInitializers(
      module, *toolchain.host->getHostDriver(),
      [&](ModuleOp program, StringRef name) {
        CompileOptions own{.disabled = options.disabled,
                           .checkAlignment = options.checkAlignment,
                           .verifiesEachPass = options.verifiesEachPass,
                           .thresholdSeed = options.thresholdSeed,
                           .configurationSeed = options.configurationSeed};
        own.disabled.emplace(kInitializers.name);
        if (!options.dumpDirectory.empty())
          own.dumpDirectory = options.dumpDirectory + "/" + name.str();
        return runPipeline(program, own,
                           {toolchain.host, toolchain.host, toolchain.cache});
      });
}

/// Emits the module's kernels for every variant of every target.
FailureOr<std::vector<KernelSet>> emitKernels(ModuleOp module,
                                              const CompileOptions &options,
                                              const Toolchain &toolchain) {
  MLIRContext &context = *module.getContext();
  SmallVector<func::FuncOp> kernels;
  for (auto function : module.getOps<func::FuncOp>())
    if (function.getName() != kEntryName)
      kernels.push_back(function);
  std::vector<KernelSet> sets;
  for (const Backend *target : toolchain.targets) {
    FailureOr<CodeGenerators> generators =
        target->createGenerators(context, options);
    if (failed(generators))
      return failure();
    for (std::unique_ptr<CodeGenerator> &generator : *generators)
      if (failed(sets.emplace_back(std::move(generator))
                     .emit(context, target->getName(), kernels)))
        return failure();
  }
  // A variant that gains nothing gives way to a later, less demanding one.
  for (auto set = sets.begin(); set != sets.end();)
    set = std::any_of(set + 1, sets.end(),
                      std::bind_front(&KernelSet::isSameAs, &*set))
              ? sets.erase(set)
              : set + 1;
  std::vector<std::string> keys;
  for (const KernelSet &set : sets)
    llvm::append_range(keys, set.getTuningKeys());
  if (failed(reportTuningKeys(context, keys, options)))
    return failure();
  return sets;
}

/// Kernels decide how weights are laid out, and the host program needs the
/// weights' slots. All code is then compiled at once.
LogicalResult addCode(ModuleOp module, const CompileOptions &options,
                      const Toolchain &toolchain,
                      artifact::Contents &contents) {
  FailureOr<std::vector<KernelSet>> sets =
      emitKernels(module, options, toolchain);
  if (failed(sets))
    return failure();
  std::vector<std::vector<uint32_t>> constants = assignWeights(
      module, llvm::map_to_vector(*sets, std::mem_fn(&KernelSet::getPackings)),
      contents);
  describePlacements(module, contents);

  Objects host;
  FailureOr<Job> hostJob = prepareHostProgram(module, options, host);
  if (failed(hostJob))
    return failure();
  std::vector<Job> jobs = {*hostJob};
  for (KernelSet &set : *sets)
    set.addJobs(jobs);
  if (failed(runJobs(*module.getContext(), jobs, options, toolchain.cache)))
    return failure();

  contents.hostProgram = std::move(host.front());
  for (auto [set, blobs] : llvm::zip_equal(*sets, constants)) {
    FailureOr<artifact::Executable> executable = set.link();
    if (failed(executable))
      return failure();
    executable->constants = blobs;
    contents.executables.push_back(std::move(*executable));
  }
  return success();
}

} // namespace

LogicalResult runStages(ModuleOp module, const CompileOptions &options,
                        const StageHooks &hooks, artifact::Contents &contents) {
  auto entry = module.lookupSymbol<func::FuncOp>(kEntryName);
  if (failed(dump(module, options, "1-import")) ||
      failed(describeSignature(entry, options, contents)))
    return failure();
  FailureOr<Settings> settings = settle(entry, options, contents);
  auto run = [&](StringRef stage, auto addPasses) {
    options.report(stage, 0, 1);
    PassManager passes(module->getName(), PassManager::Nesting::Implicit);
    addPasses(passes, *settings);
    return succeeded(runAndVerify(passes, module, options));
  };
  auto show = [&](StringRef name) {
    return succeeded(dump(module, options, name));
  };

  bool isFused = succeeded(settings) && run("shapes", addShapes) &&
                 show("2-shapes") && //
                 run("graph", addGenerics) &&
                 succeeded(hooks.runInitializers(module)) && //
                 run("graph", addFusion) && show("3-graph");
  if (!isFused)
    return failure();
  hooks.observe(TensorForm::Graph, module);
  if (!run("dispatches", addDispatches))
    return failure();
  describeSites(module, contents);
  hooks.observe(TensorForm::Dispatches, module);
  return success(show("4-dispatches") && //
                 run("schedule", addSchedule) && show("5-schedule"));
}

FailureOr<artifact::Contents> runPipeline(ModuleOp module,
                                          const CompileOptions &options,
                                          const Toolchain &toolchain,
                                          OwningOpRef<ModuleOp> *dispatches) {
  auto runInitializers = [&](ModuleOp program) {
    return addInitializers(program, options, toolchain);
  };
  auto observe = [&](TensorForm form, ModuleOp program) {
    if (dispatches && form == TensorForm::Dispatches)
      *dispatches = program.clone();
  };
  artifact::Contents contents;
  if (failed(
          runStages(module, options, {runInitializers, observe}, contents)) ||
      failed(addCode(module, options, toolchain, contents)))
    return failure();
  return contents;
}

} // namespace tercet
