// The one algebra of layouts: linear maps over GF(2), from the bits of one
// number to those of another. A map is given by its value for each single bit,
// and its value for any number is the XOR of those for the bits that are set.
//
// An element of a tile of 4 columns has the index `row * 4 + column`.
//
//   {4, 8}          From a lane to an index: lane 3 holds row 3.
//   {0, 0}          Likewise, where all four lanes hold the same element.
//   {4, 8, 1, 2}    From an index to an offset in memory: a transpose.
//   {1, 2, 5, 10}   Likewise, a swizzle: the row is XORed into the column.
//
// `memory.after(lanes)` is then the offset that each lane reads. Whether those
// offsets are contiguous, so that one load is enough, is read off its bases.

#ifndef TERCET_COMPILER_CODEGEN_GPU_LINEARMAP_H
#define TERCET_COMPILER_CODEGEN_GPU_LINEARMAP_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"

namespace tercet::gpu {

class LinearMap {
public:
  LinearMap() = default;
  explicit LinearMap(llvm::ArrayRef<int64_t> bases) : bases(bases) {}

  /// Multiplies a number below `count` by `stride`. The count is a power of
  /// two, and so is the stride, or 0.
  static LinearMap strided(int64_t count, int64_t stride);
  /// The map whose low input bits are this one's, and whose others are
  /// `high`'s.
  LinearMap then(const LinearMap &high) const;
  /// Keeps the input bits from `first` on, and at most `count` of them.
  LinearMap slice(size_t first, size_t count = SIZE_MAX) const;

  int64_t operator()(int64_t input) const;
  LinearMap after(const LinearMap &first) const;
  /// An input that gives `output`, if there is one.
  std::optional<int64_t> solve(int64_t output) const;
  /// Of a map that gives each number below `countInputs()` once.
  LinearMap invert() const;

  llvm::ArrayRef<int64_t> getBases() const { return bases; }
  int64_t countInputs() const { return int64_t{1} << bases.size(); }
  /// The output bits that some input sets.
  int64_t getOutputBits() const;
  /// The input bits that change the output.
  int64_t getInputBits() const;

  bool operator==(const LinearMap &) const = default;

private:
  llvm::SmallVector<int64_t> bases;
};

} // namespace tercet::gpu

#endif // TERCET_COMPILER_CODEGEN_GPU_LINEARMAP_H
