// Everything that happens to a program after import, in order.

#include "compiler/Pipeline.h"

#include "compiler/Dump.h"
#include "compiler/codegen/Passes.h"
#include "compiler/codegen/native/Link.h"
#include "compiler/codegen/native/Native.h"
#include "compiler/codegen/native/Passes.h"
#include "compiler/devices/Passes.h"
#include "compiler/devices/Placements.h"
#include "compiler/frontend/Signature.h"
#include "compiler/graph/Passes.h"
#include "compiler/ir/Placement.h"
#include "compiler/ir/Program.h"
#include "compiler/schedule/Passes.h"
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

void addGraph(OpPassManager &passes, const Settings &options) {
  auto normalize = [&] {
    passes.addPass(createNormalizeGenerics());
    passes.addPass(createSimplify());
    passes.addPass(createResolveSizes());
  };
  if (options.isEnabled(kFusion))
    passes.addPass(createPadBeforeDecoding());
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
  normalize();
  // Folding would dequantise small weights, and general fusion would cancel an
  // activation's quantisation against its dequantisation.
  if (options.isEnabled(kFusion)) {
    passes.addPass(createFuseDequantization());
    normalize();
  }
  // Once fused with work on inputs, work on weights can no longer be folded.
  if (options.isEnabled(kConstantFolding))
    passes.addPass(createFoldConstants());
  // Contractions now read their weights as stored, so those can be weighed and
  // cut. Transfers then keep fusion from crossing devices.
  if (options.isSpread) {
    passes.addPass(createSimplify());
    if (options.split == Split::Pipeline)
      passes.addPass(createSplitPipeline({options.devices}));
    passes.addPass(createShard(
        {.devices = options.split == Split::Tensor ? options.devices : 1,
         .propagates = options.isEnabled(kShardPropagation)}));
    passes.addPass(createLowerToGenerics());
    normalize();
    passes.addPass(createDropUnitDims());
    normalize();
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
    passes.addPass(createFuseElementwise());
    passes.addPass(createReadSlicesInPlace());
    normalize();
  }
  if (options.isEnabled(kConstantFolding)) {
    passes.addPass(createMarkWeightsWithoutNaN());
    passes.addPass(createMarkModerateScales());
  }
  if (options.isEnabled(kSplitReduction))
    passes.addPass(createSplitReductions());
  // Kernels and the host program are built from arith alone.
  passes.addPass(createLowerAffinePass());
  passes.addPass(createGuardDivision());
}

void addDispatches(OpPassManager &passes, const Settings &options) {
  passes.addPass(
      createFormDispatches({.fuse = options.isEnabled(kFusion),
                            .chain = options.isEnabled(kAttention) &&
                                     options.isEnabled(kTiledContraction)}));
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

void addHost(OpPassManager &passes, const Settings &) {
  passes.addPass(createLowerHostOps());
  passes.addPass(createCSEPass());
  addLoweringToLLVM(passes);
}

/// Decides `isSpread`, and tells placement of donations.
FailureOr<Settings> settle(func::FuncOp entry, const CompileOptions &options,
                           const artifact::Contents &contents) {
  Location nowhere = UnknownLoc::get(entry.getContext());
  bool isAnnotated = hasPlacements(entry);
  if (options.split != Split::None) {
    if (isAnnotated)
      return emitError(nowhere, "the model says where its ops run, and --split "
                                "is for one that does not; leave it out");
    if (options.devices < 1 || options.devices > abi::kMaxDevices)
      return emitError(nowhere, "--split needs a list of 1 to ")
             << abi::kMaxDevices << " devices; give it with --device";
  }
  Settings settings{options, isAnnotated || (options.split != Split::None &&
                                             options.devices > 1)};
  for (auto [position, input] : llvm::enumerate(contents.inputs))
    if (settings.isSpread && input.donatedTo)
      entry.setArgAttr(position, kDonatedAttr,
                       OpBuilder(entry).getI64IntegerAttr(*input.donatedTo));
  return settings;
}

} // namespace

FailureOr<artifact::Contents> runPipeline(ModuleOp module,
                                          const CompileOptions &options,
                                          ArrayRef<const Backend *> targets) {
  MLIRContext *context = module.getContext();
  auto entry = module.lookupSymbol<func::FuncOp>(kEntryName);
  artifact::Contents contents;
  if (failed(dump(module, options, "1-import")) ||
      failed(describeSignature(entry, options, contents)))
    return failure();
  FailureOr<Settings> settings = settle(entry, options, contents);
  auto run = [&](StringRef number, StringRef stage, auto addPasses) {
    options.report(stage, 0, 1);
    PassManager passes(context, ModuleOp::getOperationName(),
                       PassManager::Nesting::Implicit);
    addPasses(passes, *settings);
    return succeeded(passes.run(module)) &&
           succeeded(dump(module, options, number + "-" + stage));
  };

  if (failed(settings) || !run("2", "shapes", addShapes) ||
      !run("3", "graph", addGraph) || !run("4", "dispatches", addDispatches) ||
      !run("5", "schedule", addSchedule))
    return failure();

  SmallVector<func::FuncOp> kernels;
  for (auto function : module.getOps<func::FuncOp>())
    if (function.getName() != kEntryName) {
      kernels.push_back(function);
      contents.kernelNames.push_back(function.getName().str());
    }
  SmallVector<CompiledKernels, 0> compiled;
  for (const Backend *target : targets) {
    FailureOr<CompiledKernels> result =
        target->compile(*context, kernels, options);
    if (failed(result))
      return failure();
    contents.executables.push_back({target->getName().str(),
                                    result->features,
                                    result->code,
                                    {},
                                    result->paths});
    compiled.push_back(std::move(*result));
  }

  // Which weights can share a slot depends on how the targets pack them.
  assignWeights(module, compiled, contents);
  describePlacements(module, contents);
  module.setName("host");
  if (!run("6", "host", addHost))
    return failure();
  FailureOr<std::string> host =
      compileObject(module, {}, "generic", options, /*onlyCalls=*/true);
  if (succeeded(host))
    host = linkSharedObject(UnknownLoc::get(context), *host);
  if (failed(host))
    return failure();
  contents.hostProgram = std::move(*host);
  return contents;
}

} // namespace tercet
