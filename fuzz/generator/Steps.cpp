// The choice of a step, and the steps that hold others.

#include "fuzz/generator/Steps.h"

#include "fuzz/generator/Devices.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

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
constexpr std::array<Step, 10> kKeepingSteps = {{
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
}};
constexpr std::array<Step, 21> kChangingSteps = {{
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
}};

/// For programs that have several devices.
constexpr std::array<Step, 3> kCrossingSteps = {{
    {"diamond", addDiamond},
    {"ping-pong", addPingPong},
    {"ping-pong", addPingPong},
}};

constexpr int kMaxDepth = 2;

/// One or two steps on `x`, inside a region.
Values addBody(Draft &draft, Node x, int64_t steps) {
  draft.nest([&] {
    for (int64_t i = 0; i < steps; ++i)
      x = addStep(draft, draft.nodes.emplace_back(x)).value_or(x);
  });
  return {x.value};
}

/// From 0 to 2, and known only at run time.
Index addSmallCount(Draft &draft, const Node &x) {
  if (draft.choose.oneIn(2))
    for (int64_t i = 0; i < x.getRank(); ++i)
      if (!x.dims[i].isStatic())
        return draft.getSize(x, i) % 3;
  Builder &b = draft.b;
  Node count =
      draft.addLeaf(b.getI32Type(), {}, [](Random &, size_t call, int64_t) {
        return (call + 2) % 3;
      });
  return {b, Value(b.create<arith::IndexCastOp>(
                 b.getIndexType(),
                 b.create<tensor::ExtractOp>(count.value, ValueRange())))};
}

} // namespace

Node addLoop(Draft &draft, Node x) {
  if (draft.depth == kMaxDepth)
    return addUnary(draft, x);
  Index count = addSmallCount(draft, x);
  int64_t steps = 1 + draft.choose.below(2);
  return {forRange(draft.b, 0, count, 1, x.value,
                   [&](Index, ValueRange carried) {
                     return addBody(draft, {carried[0], x.dims}, steps);
                   })[0],
          x.dims};
}

Node addBranch(Draft &draft, Node x) {
  if (draft.depth == kMaxDepth)
    return addUnary(draft, x);
  Value condition = Index(draft.b, 0) < addSmallCount(draft, x);
  int64_t otherwise = draft.choose.below(2);
  return {branch(
              draft.b, condition, x.value.getType(),
              [&] { return addBody(draft, x, 1); },
              [&] { return addBody(draft, x, otherwise); })[0],
          x.dims};
}

std::optional<Node> addStep(Draft &draft, const std::optional<Node> &carried) {
  if (!draft.choose.startRecord())
    return std::nullopt;
  SmallVector<Step> steps(kKeepingSteps.begin(), kKeepingSteps.end());
  if (!carried)
    llvm::append_range(steps, kChangingSteps);
  if (draft.devices > 1) {
    llvm::append_range(steps, kCrossingSteps);
    if (!carried)
      steps.append(2, {"convolution", addConvolution});
  }
  Step step = draft.choose.among(steps);
  int64_t placement = draft.choose.below(256);
  draft.note("step", step.name);
  Block &block = *draft.b.getInsertionBlock();
  Block::iterator end = draft.b.getInsertionPoint();
  ptrdiff_t before = std::distance(block.begin(), end);
  Node result = step.add(draft, step.leastRank == kTakesNone ? Node()
                                : carried ? *carried
                                          : draft.pick(step.leastRank));
  SmallVector<Operation *> ops(llvm::make_pointer_range(
      llvm::make_range(std::next(block.begin(), before), end)));
  placeStep(draft, ops, result, placement);
  return result;
}

} // namespace tercet::fuzz
