// The choice of a step.

#include "fuzz/generator/Steps.h"

#include "fuzz/generator/Devices.h"

using namespace mlir;

namespace tercet::fuzz {
namespace {

constexpr int64_t kTakesNone = -1;

struct Step {
  StringLiteral name;
  Node (*add)(Draft &, Node);
  /// Of the tensor that it takes.
  int64_t leastRank = 0;
};

/// One that is listed twice is chosen twice as often.
constexpr std::array<Step, 18> kKeepingSteps = {{
    {"binary", addBinary},
    {"unary", addUnary},
    {"scatter", addScatter, 1},
    {"scatter", addScatter, 1},
    {"binary", addBinary},
    {"normalization", addNormalization},
    {"slice update", addSliceUpdate},
    {"loop", addLoop},
    {"branch", addBranch},
    {"read after update", addReadAfterUpdate, 1},
    {"formula", addFormula},
    {"formula", addFormula},
    {"formula", addFormula},
    {"row scatter", addRowScatter, 2},
    {"element update", addElementUpdate},
    {"generate", addGenerate},
    {"overlap", addOverlap, 1},
    {"shape cast", addShapeCast, 1},
}};
constexpr std::array<Step, 32> kChangingSteps = {{
    {"cast", addCast},
    {"reduction", addReduction},
    {"broadcast", addBroadcast},
    // The upstream verifier reads past an empty permutation.
    {"transpose", addTranspose, 1},
    {"reshape", addReshape, 1},
    {"slice", addSlice},
    {"slice", addSlice},
    {"pad", addPad, 1},
    {"concat", addConcat, 1},
    {"gather", addGather, 1},
    {"matmul", addMatmul, 1},
    {"matmul", addMatmul, 1},
    {"scaled matmul", addScaledMatmul, 1},
    {"scaled matmul", addScaledMatmul, 1},
    {"scaled matmul", addScaledMatmul, 1},
    {"convolution", addConvolution},
    {"bounded scatter", addBoundedScatter, 1},
    {"layer", addLayer, kTakesNone},
    {"layer", addLayer, kTakesNone},
    {"attention", addAttention, kTakesNone},
    {"attention", addAttention, kTakesNone},
    {"reduction", addReduction},
    {"argmax", addArgMax, 1},
    {"convolution", addConvolution},
    {"pool", addPool},
    {"embedding", addEmbedding, kTakesNone},
    {"shape", addShape, 1},
    {"experts", addExperts, kTakesNone},
    {"experts", addExperts, kTakesNone},
    {"tied embedding", addTiedEmbedding, kTakesNone},
    {"projections", addProjections, kTakesNone},
    {"projections", addProjections, kTakesNone},
}};

/// For programs that have several devices.
constexpr std::array<Step, 3> kCrossingSteps = {{
    {"diamond", addDiamond},
    {"ping-pong", addPingPong},
    {"ping-pong", addPingPong},
}};

/// Makes half of `steps` the one that TERCET_FUZZ_STEP names, if they have it.
void favor(SmallVector<Step> &steps) {
  static const StringRef name = std::getenv("TERCET_FUZZ_STEP");
  auto *found =
      llvm::find_if(steps, [](const Step &step) { return step.name == name; });
  if (found != steps.end())
    steps.append(steps.size(), Step(*found));
}

} // namespace

std::optional<Node> addStep(Draft &draft, const std::optional<Node> &carried) {
  if (!draft.choose.startRecord())
    return std::nullopt;
  SmallVector<Step> steps(kKeepingSteps.begin(), kKeepingSteps.end());
  if (!carried)
    llvm::append_range(steps, kChangingSteps);
  if (!carried && draft.hasMatrixUnit) {
    steps.append(30, {"layer", addLayer, kTakesNone});
    steps.append(8, {"experts", addExperts, kTakesNone});
    steps.append(8, {"attention", addAttention, kTakesNone});
  }
  if (draft.devices > 1) {
    llvm::append_range(steps, kCrossingSteps);
    if (!carried) {
      steps.append(2, {"convolution", addConvolution});
      steps.append(6, {"collective", addCollective, kTakesNone});
    }
  }
  favor(steps);
  Step step = draft.choose.among(steps);
  int64_t placement = draft.choose.below(256);
  draft.note("step", step.name);
  Block &block = *draft.b.getInsertionBlock();
  Block::iterator end = draft.b.getInsertionPoint();
  ptrdiff_t before = std::distance(block.begin(), end);
  if (carried && carried->getRank() < step.leastRank)
    step.add = addUnary;
  Node result = step.add(draft, step.leastRank == kTakesNone ? Node()
                                : carried ? *carried
                                          : draft.pick(step.leastRank));
  SmallVector<Operation *> ops(llvm::make_pointer_range(
      llvm::make_range(std::next(block.begin(), before), end)));
  placeStep(draft, ops, result, placement);
  return result;
}

} // namespace tercet::fuzz
