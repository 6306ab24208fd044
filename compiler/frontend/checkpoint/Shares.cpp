#include "compiler/frontend/checkpoint/Shares.h"

#include "compiler/frontend/builder/Views.h"

#include <numeric>

using namespace mlir;

namespace tercet::frontend {
namespace {

/// That of rounded activations, and whole vectors on any device.
constexpr int64_t kLeastGranule = 32;

struct Range {
  Range operator*(int64_t factor) const {
    return {first * factor, count * factor};
  }

  int64_t first, count;
};

/// Nearly equal, and none empty.
SmallVector<Range> divide(int64_t total, int64_t granule, int64_t devices) {
  int64_t units = llvm::divideCeilSigned(total, granule);
  int64_t parts = std::min(units, devices);
  SmallVector<Range> ranges;
  for (int64_t part = 0; part < parts; ++part) {
    int64_t first = units * part / parts * granule;
    ranges.push_back(
        {first, std::min(units * (part + 1) / parts * granule, total) - first});
  }
  return ranges;
}

/// `axis` counts from the end, and an element stands for `block` of the range.
Tensor slice(Builder &builder, const Tensor &tensor, unsigned axis, Range range,
             int64_t block = 1) {
  int64_t first = range.first / block;
  return takeRange(builder, tensor, tensor.getRank() - 1 - axis, first,
                   llvm::divideCeilSigned(range.first + range.count, block) -
                       first);
}

SmallVector<Blocks *> listBlocks(Weight &weight) {
  SmallVector<Blocks *> all;
  if (weight.zeroPoints)
    all.push_back(&*weight.zeroPoints);
  for (Blocks &blocks : llvm::concat<Blocks>(weight.scales, weight.offsets))
    all.push_back(&blocks);
  return all;
}

Weight sliceRows(Builder &builder, Weight weight, Range rows) {
  weight.elements = slice(builder, weight.elements, 1, rows);
  for (Blocks *blocks : listBlocks(weight))
    blocks->values = slice(builder, blocks->values, 1, rows, blocks->height);
  if (weight.bias)
    weight.bias = slice(builder, *weight.bias, 0, rows);
  return weight;
}

/// The first part adds the bias.
Weight sliceDepth(Builder &builder, Weight weight, Range depth) {
  weight.elements = slice(builder, weight.elements, 0, depth);
  for (Blocks *blocks : listBlocks(weight))
    blocks->values = slice(builder, blocks->values, 0, depth, blocks->length);
  if (depth.first != 0)
    weight.bias.reset();
  return weight;
}

/// What a cut must be a multiple of. A block that spans the whole axis serves
/// each part as it is.
int64_t findGranule(Weight weight, bool isDepth) {
  int64_t granule = isDepth ? kLeastGranule : 1;
  for (const Blocks *blocks : listBlocks(weight))
    if (blocks->values.shape[blocks->values.getRank() - (isDepth ? 1 : 2)] != 1)
      granule = std::lcm(granule, isDepth ? blocks->length : blocks->height);
  return granule;
}

/// A unit has `rows[i]` rows of the i-th of the first matmul's parts, and
/// `depth` of the second matmul's depth. `first` has a weight for each part, or
/// one in which they follow each other.
Shares share(Builder &builder, const LayerWeights &weights,
             SmallVector<Weight, 0> LayerWeights::*first,
             Weight LayerWeights::*second, int64_t units,
             ArrayRef<int64_t> rows, int64_t depth, int64_t devices) {
  int64_t granule = 1;
  auto heed = [&](int64_t needed, int64_t inUnit) {
    granule = std::lcm(granule, needed / std::gcd(needed, inUnit));
  };
  heed(findGranule(weights.*second, /*isDepth=*/true), depth);
  bool isFused = (weights.*first).size() < rows.size();
  for (auto [i, each] : llvm::enumerate(rows))
    heed(findGranule((weights.*first)[isFused ? 0 : i], /*isDepth=*/false),
         each);
  // Reordered columns mix all units. A fused weight's parts may share a block.
  if ((weights.*second).order ||
      (isFused && units % granule != 0 &&
       findGranule((weights.*first)[0], /*isDepth=*/false) != 1))
    granule = units;
  SmallVector<Range> ranges = divide(units, granule, devices);
  if (ranges.size() == 1)
    return {{0, units, weights}};

  Shares shares;
  for (Range range : ranges) {
    LayerWeights own = weights;
    (own.*first).clear();
    int64_t start = 0;
    for (auto [i, each] : llvm::enumerate(rows)) {
      (own.*first)
          .push_back(
              sliceRows(builder, (weights.*first)[isFused ? 0 : i],
                        {start + range.first * each, range.count * each}));
      start += isFused ? units * each : 0;
    }
    own.*second = sliceDepth(builder, weights.*second, range * depth);
    shares.push_back({std::ssize(shares), range.count, std::move(own)});
  }
  return shares;
}

} // namespace

Shares shareAttention(Builder &builder, const Decoder &decoder,
                      const LayerWeights &weights, int64_t devices) {
  int64_t heads = decoder.heads / decoder.groups, width = decoder.headWidth;
  Shares shares = share(builder, weights, &LayerWeights::toHeads,
                        &LayerWeights::fromHeads, decoder.groups,
                        {heads * width, width, width}, heads * width, devices);
  int64_t first = 0;
  for (Share &each : shares) {
    if (weights.sinks && shares.size() > 1)
      each.weights.sinks =
          slice(builder, *weights.sinks, 0, Range{first, each.count} * heads);
    first += each.count;
  }
  return shares;
}

Shares shareMlp(Builder &builder, const LayerWeights &weights, int64_t width,
                int64_t devices) {
  // Halves that come in turns stay in one weight.
  using Rows = SmallVector<int64_t, 2>;
  return share(builder, weights, &LayerWeights::toHidden,
               &LayerWeights::fromHidden, width,
               weights.interleavesHidden ? Rows{2} : Rows{1, 1}, 1, devices);
}

SmallVector<Weight, 0> shareRows(Builder &builder, const Weight &weight,
                                 int64_t devices) {
  if (devices == 1)
    return {weight};
  return llvm::map_to_vector<0>(
      divide(weight.elements.shape[0].getInt64().value_or(1),
             std::lcm(kLeastGranule, findGranule(weight, /*isDepth=*/false)),
             devices),
      [&](Range rows) { return sliceRows(builder, weight, rows); });
}

} // namespace tercet::frontend
