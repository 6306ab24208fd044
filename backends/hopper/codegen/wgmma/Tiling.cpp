#include "backends/hopper/codegen/wgmma/Tiling.h"

#include "backends/hopper/codegen/layouts/Addresses.h"
#include "compiler/codegen/KernelInterface.h"
#include "compiler/ir/Program.h"
#include "compiler/ir/Threshold.h"

#include <numeric>

using namespace mlir;

namespace tercet::hopper {

using gpu::LinearMap;

/// Of a multiprocessor, and what the driver keeps of that for each block.
constexpr int64_t kSharedBytes = 228 << 10, kReservedBytes = 1 << 10;
constexpr Threshold kMaxStages{"stages", 12, 2};
/// The period of the widest swizzle.
constexpr int64_t kBoxAlignment = 1024;
constexpr size_t kLaneBits = 5;

static LinearMap strided(int64_t count, int64_t stride) {
  return LinearMap::strided(count, stride);
}

int64_t Feed::getBoxWidth() const {
  return std::min(getInner(), kMaxSwizzle * 8 / bits);
}

Tiling::Tiling(const gpu::Matmul &matmul, const Arithmetic &arithmetic,
               int64_t rows, int64_t columns, const CompileOptions &options)
    : matmul(matmul), arithmetic(arithmetic), rows(rows), columns(columns),
      depth(arithmetic.getStageDepth()), options(options) {
  addOperand(kA);
  addOperand(kB);
  addParameters(kA, arithmetic.sides[kA].operand);
  for (int side : {kA, kB})
    if (arithmetic.sides[side].isPromoted)
      addParameters(side, arithmetic.sides[side].scale);

  for (Feed &feed : feeds) {
    feed.start = stageBytes;
    stageBytes += static_cast<int64_t>(llvm::alignTo(feed.countBytes(), 16));
  }
  stageBytes = static_cast<int64_t>(llvm::alignTo(stageBytes, kBoxAlignment));

  // With so few columns the time goes in decoding and in waiting for memory,
  // which the warps of a second block fill.
  constexpr int64_t kNarrow = 16, kEnoughStages = 4;
  residents = columns <= kNarrow ? 2 : 1;
  fitStages();
  if (stages < kEnoughStages) {
    residents = 1;
    fitStages();
  }
}

void Tiling::fitStages() {
  stages = kMaxStages.get(matmul.sum.getContext());
  while (stages > 0 &&
         (countSharedBytes() + kReservedBytes) * residents > kSharedBytes)
    --stages;
}

bool Tiling::canPack(int side, OpOperand *input) const {
  linalg::GenericOp op = matmul.shape.stage.root;
  AffineMap map = op.getMatchingIndexingMap(input);
  auto isStatic = [&](unsigned loop) {
    return matmul.shape.sizes[loop].getConstant().value_or(0) > 0;
  };
  // An address is then a sum of one term for each loop.
  auto isSeparable = [&](AffineExpr expr) {
    return getCoefficients(expr, map.getNumDims()) ||
           llvm::count_if(llvm::seq(map.getNumDims()), [&](unsigned loop) {
             return expr.isFunctionOfDim(loop);
           }) == 1;
  };
  const gpu::Matmul::Factor &other = matmul.sides[1 - side];
  // The producer reads the inputs of a computed B where they were.
  return options.isEnabled(kWeightPacking) && isWeight(input->get()) &&
         input->get().hasOneUse() && other.operand != input &&
         !llvm::is_contained(other.parameters, input) &&
         (side == kA || arithmetic.sides[kB].isStored) &&
         llvm::all_of(map.getResults(), isSeparable) &&
         llvm::all_of(matmul.k, isStatic) &&
         llvm::all_of(matmul.sides[side].ownLoops, isStatic) &&
         (side == kA || !matmul.groups) &&
         llvm::all_of(matmul.listMatrixLoops(), [&](unsigned loop) {
           return isStatic(loop) || !map.isFunctionOfDim(loop);
         });
}

void Tiling::addOperand(int side) {
  const gpu::Matmul::Factor &factor = matmul.sides[side];
  bool isComputed = side == kB && !arithmetic.sides[kB].isStored;
  bool isInRegisters = side == kA && hasRegisterOperand();
  Value value = isComputed ? arithmetic.sides[kB].operand : factor.getElement();
  Feed feed{.side = side,
            .value = value,
            .input = isComputed ? nullptr : factor.operand,
            .isParameter = false,
            .lines = side == kA ? rows : columns,
            .depth = depth,
            .bits = getStorageBits(value.getType())};
  feed.isPacked = !isComputed && canPack(side, factor.operand);
  feed.isAlongK = feed.isPacked || !(isInRegisters || feed.bits == 16) ||
                  !matmul.isContiguous(factor.operand, factor.ownLoops);
  feed.slots = layOutBoxes(feed.getOuter(), feed.getInner(), feed.bits);
  if (!feed.isAlongK)
    feed.slots = feed.slots.after(
        strided(depth, feed.lines).then(strided(feed.lines, 1)));
  if (feed.isPacked && isInRegisters &&
      options.isEnabled(kWgmmaRegisterOperand))
    feed.slots = layOutFragments(feed.bits);
  feeds.push_back(feed);
}

void Tiling::addParameters(int side, Value value) {
  linalg::GenericOp op = matmul.shape.stage.root;
  for (OpOperand *input : findInputs(value)) {
    int64_t span = getSpan(matmul, input);
    bool variesByLine =
        llvm::any_of(matmul.sides[side].ownLoops, [&](unsigned loop) {
          return op.getMatchingIndexingMap(input).isFunctionOfDim(loop);
        });
    if ((span == 0 && !variesByLine) || llvm::is_contained(rowValues, input) ||
        llvm::any_of(feeds, [&](const Feed &feed) {
          return feed.side == side && feed.input == input;
        }))
      continue;
    if (span == 0 && side == kA) {
      rowValues.push_back(input);
      continue;
    }
    Value element = op.getMatchingBlockArgument(input);
    Feed feed{.side = side,
              .value = element,
              .input = input,
              .isParameter = true,
              .lines = side == kA ? rows : columns,
              .depth = depth,
              .span = std::gcd(span, depth),
              .bits = std::max<int64_t>(getStorageBits(element.getType()), 8)};
    // Packing repeats a value for each slot of its block.
    constexpr int64_t kLeastSpan = 8;
    feed.isPacked = span != 0 &&
                    (feed.span == span || feed.span >= kLeastSpan) &&
                    canPack(side, input);
    feed.slots =
        strided(feed.span, 0).then(strided(feed.lines * depth / feed.span, 1));
    feeds.push_back(feed);
  }
}

Distribution distributeOperand(int64_t warps, int64_t depth, int64_t bits) {
  int64_t word = 32 / bits;
  return {strided(word, 1)
              .then(strided(2, 8 * depth))
              .then(strided(depth / (4 * word), 4 * word)),
          strided(4, word)
              .then(strided(8, depth))
              .then(strided(warps, kRowsPerWarp * depth))};
}

Distribution Tiling::getOperandDistribution() const {
  return distributeOperand(countConsumerWarps(), depth, arithmetic.getBits());
}

Distribution Tiling::getPlainDistribution() const {
  return {strided(depth / 8, 1).then(strided(4, 4 * depth)),
          strided(gpu::kWarp, depth / 8)
              .then(strided(countConsumerWarps(), kRowsPerWarp * depth))};
}

Distribution Tiling::getColumnDistribution() const {
  return {strided(2 * depth, 1).then(strided(columns / 8, 8 * depth)),
          strided(4, 2 * depth).then(strided(8 * countConsumerWarps(), 0))};
}

/// Each thread's elements lie together in pieces of 16 bytes, and a warp's
/// pieces side by side. In a word, those that share a register of the operand
/// are as far apart as they will be there, so that one shift places them all.
LinearMap Tiling::layOutFragments(int64_t bits) const {
  auto [places, threads] = getOperandDistribution();
  size_t together = llvm::Log2_64(32 / arithmetic.getBits());
  size_t between =
      llvm::Log2_64(std::max<int64_t>(arithmetic.getBits() / bits, 1));
  places = places.slice(together, between)
               .then(places.slice(0, together))
               .then(places.slice(together + between));
  size_t piece = llvm::Log2_64(128 / bits);
  return places.slice(0, piece)
      .then(threads.slice(0, kLaneBits))
      .then(places.slice(piece))
      .then(threads.slice(kLaneBits))
      .invert();
}

} // namespace tercet::hopper
