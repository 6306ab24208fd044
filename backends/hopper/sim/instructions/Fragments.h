// One warp's share of a matrix product, which `mma` and WGMMA lay out alike.
// Lane `4 * g + t` holds parts of rows `g` and `g + 8` of A and of the sums.

#ifndef TERCET_BACKENDS_HOPPER_SIM_INSTRUCTIONS_FRAGMENTS_H
#define TERCET_BACKENDS_HOPPER_SIM_INSTRUCTIONS_FRAGMENTS_H

#include "backends/hopper/sim/instructions/Decoder.h"

namespace tercet::sim {

/// A row of A, or a column of B, as its bytes along k.
using Line = std::array<char, 32>;

struct Product {
  static constexpr int kRows = 16;

  /// Takes a shape such as `m16n8k16`, and the types of the sums, A and B.
  Product(Decoder &d, int m);

  size_t countSumRegisters() const { return n / 2 * sum.bits / 32; }
  /// The bytes of a line that count.
  int getDepthBytes() const { return k * a.bits / 8; }

  /// `count` lines, from registers that each hold 4 bytes of one.
  static std::vector<Line> readLines(Warp &warp, const Slots &slots, int count);

  /// Sets `results` to `scale` times the product, plus `addends` unless there
  /// are none. Each sum is rounded once.
  void multiply(Warp &warp, const std::vector<Line> &rows,
                const std::vector<Line> &columns, const Slots &addends,
                const Slots &results, int scale = 1) const;

  int n = 0;
  int k = 0;
  Type sum;
  Type a;
  Type b;
  bool saturates;
};

} // namespace tercet::sim

#endif // TERCET_BACKENDS_HOPPER_SIM_INSTRUCTIONS_FRAGMENTS_H
