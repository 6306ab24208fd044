// From linear maps to addresses.

#ifndef TERCET_BACKENDS_HOPPER_CODEGEN_LAYOUTS_ADDRESSES_H
#define TERCET_BACKENDS_HOPPER_CODEGEN_LAYOUTS_ADDRESSES_H

#include "backends/hopper/codegen/Ptx.h"
#include "compiler/codegen/gpu/LinearMap.h"

namespace tercet::hopper {

/// The longest row of a box, in bytes.
inline constexpr int64_t kMaxSwizzle = 128;

/// From the row-major index of a matrix to its slot, as TMA and WGMMA lay it
/// out. It is cut into boxes whose rows have at most `kMaxSwizzle` bytes, and
/// in each box the 16-byte chunks of a row are XORed with the row.
gpu::LinearMap layOutBoxes(int64_t rows, int64_t columns, int64_t bits);

/// Builds `map(input)`.
Bits evaluate(const gpu::LinearMap &map, Bits input);

/// A thread's accesses to slots of `bits` from `base`. The slot of an element
/// is the XOR of what the two maps give for its place and for the thread.
class SlotAccesses {
public:
  SlotAccesses(Builder &b, mlir::Value base, int64_t bits,
               gpu::LinearMap places, const gpu::LinearMap &threads);

  /// How many consecutive slots one access covers.
  int64_t getRun() const { return run; }
  int64_t getSlot(int64_t place) const { return places(place); }

  /// The run that holds `slot`. A lone nibble comes in the low bits.
  Values load(int64_t slot);
  /// The places from `first` must be the slots of a run, in order.
  void store(int64_t first, mlir::ValueRange words);

private:
  /// An address and a constant offset.
  std::pair<Bits, int64_t> locate(int64_t slot);

  Builder &b;
  Bits base;
  int64_t bits;
  gpu::LinearMap places;
  int64_t threadBits;
  Bits threadSlot;
  int64_t run = 1;
};

} // namespace tercet::hopper

#endif // TERCET_BACKENDS_HOPPER_CODEGEN_LAYOUTS_ADDRESSES_H
