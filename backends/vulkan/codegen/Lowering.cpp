#include "backends/vulkan/codegen/Lowering.h"

#include "backends/vulkan/codegen/lower/Passes.h"
#include "compiler/Dump.h"
#include "compiler/RunPasses.h"
#include "compiler/codegen/Passes.h"
#include "compiler/codegen/PlainArithmetic.h"
#include "compiler/ir/Greedy.h"

#include "mlir/Dialect/SPIRV/IR/SPIRVOps.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Target/SPIRV/Serialization.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace tercet::vulkan {
namespace {

/// Folds, and drops what is dead. Patterns for vectors would only make more
/// kinds of op to take apart.
struct Fold : PassWrapper<Fold, OperationPass<func::FuncOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(Fold)

  void runOnOperation() override {
    (void)applyPatternsGreedily(getOperation(), FrozenRewritePatternSet(),
                                getGreedyConfig().setUseTopDownTraversal());
  }
};

void addCleanUp(OpPassManager &passes) {
  passes.addPass(std::make_unique<Fold>());
  passes.addPass(createCSEPass());
}

bool hasWideIntegers(ModuleOp module) {
  return module
      .walk([](Operation *op) {
        return llvm::any_of(op->getResultTypes(),
                            [](Type type) { return type.isInteger(128); })
                   ? WalkResult::interrupt()
                   : WalkResult::advance();
      })
      .wasInterrupted();
}

LogicalResult lower(ModuleOp module, const Profile &profile,
                    const CompileOptions &options) {
  bool keeps32 = profile.has(kSubnormal32), keeps64 = profile.has(kSubnormal64);
  PassManager passes(module->getName(), PassManager::Nesting::Implicit);
  auto run = [&] {
    LogicalResult result = runAndVerify(passes, module, options);
    passes.clear();
    return succeeded(result);
  };

  passes.addPass(createLowerTiles());
  addCleanUp(passes);
  if (options.isEnabled(kAlignment)) {
    passes.addPass(createFoldAlignedBits());
    addCleanUp(passes);
    passes.addPass(createStateAlignment());
  }
  if (options.isEnabled(kEstimates))
    passes.addPass(createEstimateBeforeRounding());
  if (!run() || failed(makeArithmeticPlain(module, /*convertsBFloat16=*/false)))
    return failure();

  passes.addPass(
      createLowerAccesses({profile.has(kStorage8), profile.has(kStorage16)}));
  passes.addPass(createScalarize());
  addCleanUp(passes);
  // Floats need integers of any width, and integers know of no floats.
  bool hasHalves = profile.hasHalves() && options.isEnabled(kNativeFloats);
  passes.addPass(createExpandFloats({keeps32, keeps64, hasHalves}));
  passes.addPass(createExpandIntegers());
  passes.addPass(createWidenScalars());
  if (!run())
    return failure();

  if (hasWideIntegers(module)) {
    passes.addPass(createSplitWideIntegers());
    passes.addPass(createScalarize());
    passes.addPass(createExpandIntegers());
  }
  passes.addPass(createLoopInvariantCodeMotionPass());
  passes.addPass(createNarrowIndices());
  addCleanUp(passes);
  passes.addPass(createKeepLoadsGuarded());
  passes.addPass(createConvertToSpirv({keeps32, keeps64}));
  if (hasHalves) {
    passes.addPass(createComputeInHalves());
    passes.addPass(createCSEPass());
  }
  return success(run());
}

bool setsModeOfHalves(spirv::ModuleOp module) {
  return llvm::any_of(module.getOps<spirv::ExecutionModeOp>(), [](auto mode) {
    return mode.getExecutionMode() == spirv::ExecutionMode::DenormPreserve &&
           cast<IntegerAttr>(mode.getValues()[0]).getInt() == 16;
  });
}

Features findFeatures(spirv::ModuleOp module, const Profile &profile) {
  using enum spirv::Capability;
  auto needs = [&](spirv::Capability capability) {
    return llvm::is_contained(module.getVceTripleAttr().getCapabilities(),
                              capability);
  };
  Features features;
  if (setsModeOfHalves(module))
    features.insert(kHalfFeatures.begin(), kHalfFeatures.end());
  if (needs(Float64))
    features.insert(kDoubleFeatures.begin(), kDoubleFeatures.end());
  for (auto [feature, isUsed] :
       {std::pair(&*kStorage8, needs(StorageBuffer8BitAccess)),
        {kStorage16, needs(StorageBuffer16BitAccess)},
        {kSubnormal32, true},
        {kSubnormal64, needs(Float64)}})
    if (isUsed && profile.has(feature))
      features.insert(feature);
  return features;
}

/// Upstream's serializer does this on reaching each loop, which is too late for
/// an outer loop that carries the result: its `OpPhi` would get no operand.
void useYieldedValues(spirv::LoopOp loop) {
  loop.replaceAllUsesWith(loop.getMergeBlock()->front().getOperands());
}

} // namespace

FailureOr<Shader> compileEntry(ModuleOp module, const Profile &profile,
                               const CompileOptions &options) {
  if (failed(lower(module, profile, options)))
    return failure();
  spirv::ModuleOp lowered = *module.getOps<spirv::ModuleOp>().begin();
  Shader shader{.features = findFeatures(lowered, profile)};
  lowered.walk(useYieldedValues);
  if (failed(spirv::serialize(lowered, shader.spirv)) ||
      failed(dump(module.getLoc(), options, *module.getName() + ".spv",
                  [&](raw_ostream &out) {
                    out.write(
                        reinterpret_cast<const char *>(shader.spirv.data()),
                        shader.spirv.size_in_bytes());
                  })))
    return failure();
  return shader;
}

} // namespace tercet::vulkan
