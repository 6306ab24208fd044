// `ldmatrix` and `stmatrix`. Lane `8 * i + r` gives the address of row `r` of
// matrix `i`, and lane `4 * r + c` holds that row's elements `2 * c` and the
// next.

#include "backends/hopper/sim/instructions/Families.h"

#include <cstring>

namespace tercet::sim {

constexpr int kSide = 8;
using MatrixRow = std::array<uint16_t, kSide>;
using Matrix = std::array<MatrixRow, kSide>;

static uint16_t &getElement(Matrix &matrix, int lane, int half,
                            bool isTransposed) {
  int row = lane / 4, column = lane % 4 * 2 + half;
  return isTransposed ? matrix[column][row] : matrix[row][column];
}

Action decodeMatrixAccess(Decoder &d) {
  if (!d.isAmong({"ldmatrix", "stmatrix"}))
    return {};
  std::string_view number = d.takeAny({"x1", "x2", "x4"});
  d.require(!number.empty() && d.take("sync") && d.take("aligned") &&
            d.take("m8n8") && d.take("b16"));
  d.align();
  bool isStore = d.name == "stmatrix", isTransposed = d.take("trans");
  Slots slots = isStore ? Slots() : d.outs();
  Address address = d.address(d.takeSpace());
  if (isStore)
    slots = d.ins(kB32);
  int count = number[1] - '0';
  d.require(std::ssize(slots) == count, "the vector has the wrong length");

  return [=](Warp &warp, Mask lanes) {
    if (lanes != kAllLanes)
      failHazard("divergence: it needs all 32 threads of the warp");
    std::array<Matrix, 4> matrices;
    for (int i = 0; isStore && i < count; ++i)
      for (int l = 0; l < kLanes; ++l)
        for (int half : {0, 1})
          getElement(matrices[i], l, half, isTransposed) =
              warp[slots[i]][l] >> 16 * half;

    constexpr uint32_t kBytes = sizeof(MatrixRow);
    Traffic traffic(warp, kBytes);
    Access access =
        warp.access(Ordering::kWholeWarp, isStore ? Use::Write : Use::Read);
    forLanes(truncate(kAllLanes, count * kSide), [&](int l) {
      Place place = address.locateShared(warp, l, kBytes, kBytes);
      void *row = &matrices[l / kSide][l % kSide];
      place.block->shared.record(access, place.address, kBytes,
                                 isStore ? row : nullptr);
      traffic.add(l, place, isStore);
      isStore ? std::memcpy(place.bytes, row, kBytes)
              : std::memcpy(row, place.bytes, kBytes);
    });

    for (int i = 0; !isStore && i < count; ++i)
      for (int l = 0; l < kLanes; ++l)
        warp[slots[i]][l] =
            getElement(matrices[i], l, 0, isTransposed) |
            uint64_t{getElement(matrices[i], l, 1, isTransposed)} << 16;
  };
}

} // namespace tercet::sim
