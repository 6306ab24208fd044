#include "compiler/codegen/gpu/LinearMap.h"

#include <bit>

namespace tercet::gpu {

LinearMap LinearMap::strided(int64_t count, int64_t stride) {
  LinearMap map;
  for (int64_t bit = 1; bit < count; bit *= 2)
    map.bases.push_back(bit * stride);
  return map;
}

LinearMap LinearMap::then(const LinearMap &high) const {
  LinearMap map = *this;
  map.bases.append(high.bases);
  return map;
}

LinearMap LinearMap::slice(size_t first, size_t count) const {
  return LinearMap(
      getBases().drop_front(std::min(first, bases.size())).take_front(count));
}

int64_t LinearMap::operator()(int64_t input) const {
  int64_t output = 0;
  for (auto [bit, basis] : llvm::enumerate(bases))
    if (input >> bit & 1)
      output ^= basis;
  return output;
}

LinearMap LinearMap::after(const LinearMap &first) const {
  LinearMap map = first;
  for (int64_t &basis : map.bases)
    basis = (*this)(basis);
  return map;
}

/// Gaussian elimination, on pairs of an output and the input that gives it.
std::optional<int64_t> LinearMap::solve(int64_t output) const {
  using Pair = std::pair<int64_t, int64_t>;
  llvm::SmallVector<Pair> pivots;
  auto reduce = [&](Pair pair) {
    for (auto [value, input] : pivots)
      if (pair.first & value & -value)
        pair = {pair.first ^ value, pair.second ^ input};
    return pair;
  };
  for (auto [bit, basis] : llvm::enumerate(bases))
    pivots.push_back(reduce({basis, int64_t{1} << bit}));
  auto [rest, input] = reduce({output, 0});
  return rest == 0 ? std::optional(input) : std::nullopt;
}

LinearMap LinearMap::invert() const {
  LinearMap map = strided(countInputs(), 1);
  for (int64_t &basis : map.bases)
    basis = solve(basis).value();
  return map;
}

int64_t LinearMap::getOutputBits() const {
  int64_t bits = 0;
  for (int64_t basis : bases)
    bits |= basis;
  return bits;
}

int64_t LinearMap::getInputBits() const {
  int64_t bits = 0;
  for (auto [bit, basis] : llvm::enumerate(bases))
    bits |= static_cast<int64_t>(basis != 0) << bit;
  return bits;
}

} // namespace tercet::gpu
