#include "backends/hopper/codegen/attention/FlashPlan.h"

#include "backends/hopper/codegen/layouts/Addresses.h"
#include "compiler/codegen/FloatFields.h"
#include "compiler/codegen/gpu/AttentionKernel.h"
#include "compiler/ir/Threshold.h"
#include "compiler/ir/ValueSet.h"

using namespace mlir;

namespace tercet::hopper {

constexpr int64_t kSharedBytes = 227 << 10, kMostQueryBytes = 96 << 10;
constexpr int64_t kLeastHead = 16, kMostHead = 256, kMostPartsOfB = 2;
constexpr Threshold kMostStages{"stages of attention", 6, 2},
    kMostKeys{"keys in a tile", 128, 32};

Values FlashProduct::split(Builder &b, Value element, int side) const {
  Values split;
  while (std::ssize(split) + 1 < parts[side]) {
    split.push_back((Bits(b, element) & 0xFFFF0000).as(b.getF32Type()));
    element = b.create<arith::SubFOp>(element, split.back());
  }
  split.push_back(element);
  return split;
}

SmallVector<Values> FlashProduct::packRun(Builder &b, ValueRange run,
                                          int side) const {
  SmallVector<Values> words(parts[side]);
  for (int64_t i = 0; i < kRun; i += 2)
    for (auto [part, low, high] : llvm::zip_equal(words, split(b, run[i], side),
                                                  split(b, run[i + 1], side)))
      part.push_back(
          compute(b, type.isF16() ? "cvt.rn.f16x2.f32" : "cvt.rn.bf16x2.f32",
                  {high, low}));
  return words;
}

Bits FlashProduct::measure(Builder &b, Value element, int side) const {
  constexpr int kLargest = 40, kLeastSplit = -100;
  FloatFields fields(b.getF32Type());
  Bits size = Bits(b, element) & (fields.getSign() - 1);
  Value isModerate = size.isBelow(fields.getPowerOfTwo(kLargest));
  if (parts[side] > 1)
    isModerate =
        both(b, isModerate,
             negate(b, (size - 1).isBelow(fields.getPowerOfTwo(kLeastSplit))));
  return size.onlyIf(isModerate, fields.getNaN());
}

static FlashProduct chooseProduct(Builder &b, std::array<Value, 2> factors,
                                  Index length) {
  FlashProduct product{.type = b.getF16Type(),
                       .parts = {1, 1},
                       .length = length.getConstant().value_or(0)};
  product.pitch = std::max<int64_t>(
      static_cast<int64_t>(llvm::PowerOf2Ceil(product.length)),
      kMaxSwizzle / 2);
  ValueSets sets;
  if (llvm::all_of(factors, [&](Value factor) {
        return sets.get({factor}).fits(product.type);
      }))
    return product;
  product.type = b.getBF16Type();
  constexpr int64_t kPrecision = 8;
  for (auto [parts, factor] : llvm::zip(product.parts, factors)) {
    ValueSet set = sets.get({factor});
    parts = set.fits(product.type)
                ? 1
                : std::max<int64_t>(
                      llvm::divideCeilSigned(set.precision, kPrecision), 2);
  }
  return product;
}

FlashPlan::FlashPlan(gpu::Launcher &launcher, const Attention &attention,
                     const PlainSoftmax &plain)
    : attention(attention), layout(launcher, attention), softmax(plain),
      mask(ScoreMask::match(attention)) {
  Builder &b = launcher.b;
  const gpu::Matmul &first = layout.first, &second = layout.second;
  scores = chooseProduct(b, {first.sides[0].value, first.sides[1].value},
                         first.count(first.k));
  Value share = softmax.shares.getBody()->getTerminator()->getOperand(0);
  output = chooseProduct(b, {share, second.sides[1].value}, second.count(1));
  sweepsOnce =
      softmax.isUnrounded || (launcher.options.allowFlashRounding &&
                              !softmax.clearsNaN && output.parts[kA] == 1 &&
                              ValueSets().get({share}).precision ==
                                  ValueSet::ofType(output.type).precision);

  rows = 2 * kRowsPerGroup;
  if (countQueryPartBytes() * scores.parts[kA] > kMostQueryBytes)
    rows = kRowsPerGroup;
  // A thread holds its sums of the output and of the scores, and the shares.
  constexpr int64_t kRegisters = 176;
  keys = kMostKeys.get(b.getContext());
  while (keys > kMostKeys.least &&
         output.length / 2 + keys / 2 + keys / 4 * output.parts[kA] >
             kRegisters)
    keys /= 2;
  for (; stages < 2 && keys >= kMostKeys.least; keys /= stages < 2 ? 2 : 1) {
    stageBytes = std::max(countTileBytes(scores), countTileBytes(output));
    if (!launcher.options.isEnabled(kWgmmaRegisterOperand))
      stagingBytes = rows * keys * 2;
    stages = kMostStages.get(b.getContext());
    while (stages > 0 && getRing().sharedBytes > kSharedBytes)
      --stages;
  }
}

std::unique_ptr<FlashPlan> FlashPlan::make(gpu::Launcher &launcher,
                                           const Attention &attention) {
  std::optional<PlainSoftmax> softmax = PlainSoftmax::match(attention);
  if (!softmax || launcher.canFail() ||
      !gpu::canRecomputeScores(launcher, attention))
    return nullptr;
  auto plan = std::make_unique<FlashPlan>(launcher, attention, *softmax);
  for (const FlashProduct *product : {&plan->scores, &plan->output})
    if (product->length < kLeastHead || product->length > kMostHead ||
        product->parts[kB] > kMostPartsOfB)
      return nullptr;
  return plan->stages >= 2 ? std::move(plan) : nullptr;
}

Ring::Shape FlashPlan::getRing() const {
  int64_t barriers = getWordsStart() + (rows + countConsumerWarps()) * 4;
  return {stages,
          stageBytes,
          barriers,
          barriers + stages * 16,
          countConsumerWarps(),
          /*isReadByThreads=*/false};
}

} // namespace tercet::hopper
