#include "backends/hopper/codegen/wgmma/PackedFeed.h"

#include "backends/hopper/codegen/layouts/Addresses.h"
#include "compiler/ir/Constants.h"
#include "compiler/ir/Gather.h"
#include "compiler/ir/Program.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/Support/SHA256.h"

using namespace mlir;

namespace tercet::hopper {
namespace {

/// All that packing needs, as numbers.
struct Table {
  /// Tiles are counted through all the matrices.
  void pack(std::span<const char> plain, std::span<char> packed,
            int64_t tile) const;
  std::string describe() const;

  /// Offsets in the plain weight, which add up. `ks` has one for each slot.
  std::vector<int64_t> matrices, lines, ks;
  /// In a copy, by line and then by k.
  std::vector<int64_t> slots;
  int64_t linesPerCopy, ksPerCopy, fromBits, toBits;
};

void Table::pack(std::span<const char> plain, std::span<char> packed,
                 int64_t tile) const {
  auto move = [&](int64_t from, int64_t to) {
    if (toBits == 4)
      setNibble(packed, to, getNibble(plain, from));
    else if (fromBits == 4)
      packed[to] = static_cast<char>(getNibble(plain, from));
    else
      std::copy_n(&plain[from * toBits / 8], toBits / 8,
                  &packed[to * toBits / 8]);
  };
  int64_t tiles = llvm::divideCeilSigned(std::ssize(lines), linesPerCopy);
  int64_t copy = tile * llvm::divideCeilSigned(std::ssize(ks), ksPerCopy) *
                 std::ssize(slots);
  int64_t matrix = matrices[tile / tiles];
  ArrayRef<int64_t> own = ArrayRef(lines)
                              .drop_front(tile % tiles * linesPerCopy)
                              .take_front(linesPerCopy);
  for (size_t k = 0; k < ks.size(); k += ksPerCopy, copy += std::ssize(slots))
    for (auto [i, first] : llvm::enumerate(own))
      for (auto [j, second] :
           llvm::enumerate(ArrayRef(ks).drop_front(k).take_front(ksPerCopy)))
        move(matrix + first + second, copy + slots[i * ksPerCopy + j]);
}

std::string Table::describe() const {
  llvm::SHA256 hash;
  std::vector<int64_t> sizes = {std::ssize(matrices), std::ssize(lines),
                                std::ssize(ks), linesPerCopy, toBits};
  for (ArrayRef<int64_t> numbers :
       {ArrayRef(sizes), {matrices}, {lines}, {ks}, {slots}})
    hash.update({reinterpret_cast<const uint8_t *>(numbers.data()),
                 numbers.size() * sizeof(int64_t)});
  return "stages " + llvm::toHex(hash.final());
}

} // namespace

PackedFeed::PackedFeed(const gpu::Matmul &matmul, const Feed &feed)
    : matmul(matmul), feed(feed),
      map(matmul.shape.stage.root.getMatchingIndexingMap(feed.input)) {
  for (unsigned loop : matmul.listMatrixLoops())
    if (map.isFunctionOfDim(loop))
      matrixLoops.push_back(loop);
  if (int64_t span = getSpan(matmul, feed.input);
      feed.isParameter && span % feed.depth == 0)
    stagesPerCopy = span / feed.depth;
  tiles = llvm::divideCeilSigned(count(matmul.sides[feed.side].ownLoops),
                                 feed.lines);
  copies = llvm::divideCeilSigned(count(matmul.k), feed.depth * stagesPerCopy);
}

std::vector<int64_t> PackedFeed::listOffsets(ArrayRef<unsigned> loops) const {
  SmallVector<int64_t> strides =
      computeStrides(cast<ShapedType>(feed.input->get().getType()).getShape());
  SmallVector<int64_t> point(map.getNumDims());
  std::vector<int64_t> offsets(count(loops));
  auto sizes =
      llvm::map_to_vector(loops, [&](unsigned loop) { return count(loop); });
  for (auto [flat, offset] : llvm::enumerate(offsets)) {
    auto rest = static_cast<int64_t>(flat);
    for (size_t i = loops.size(); i-- > 0; rest /= sizes[i])
      point[loops[i]] = rest % sizes[i];
    for (auto [expr, stride] : llvm::zip(map.getResults(), strides))
      offset += tercet::evaluate(expr, point) * stride;
  }
  return offsets;
}

Packing PackedFeed::getPacking() const {
  Table table{.matrices = listOffsets(matrixLoops),
              .lines = listOffsets(matmul.sides[feed.side].ownLoops),
              .linesPerCopy = feed.lines,
              .ksPerCopy = feed.depth / feed.span,
              .fromBits = getStorageBits(feed.value.getType()),
              .toBits = feed.bits};
  // Each of the three lists counts the offset of the first element.
  std::vector<int64_t> ks = listOffsets(matmul.k);
  for (size_t k = 0; k < ks.size(); k += feed.span * stagesPerCopy)
    table.ks.push_back(ks[k] - 2 * ks[0]);
  for (int64_t index = 0; index < feed.lines * feed.depth; index += feed.span)
    table.slots.push_back(feed.slots(index));
  return {table.describe(),
          static_cast<uint64_t>(count(matrixLoops) * tiles * copies *
                                feed.countBytes()),
          count(matrixLoops) * tiles,
          std::bind_front(&Table::pack, std::make_shared<const Table>(table))};
}

Index PackedFeed::locate(const gpu::Point &origin, Index tile,
                         Index stage) const {
  Index matrix = tile * 0;
  for (unsigned loop : matrixLoops)
    matrix = matrix * count(loop) + origin[loop].value;
  return ((matrix * tiles + tile) * copies + stage / stagesPerCopy) *
         feed.countBytes();
}

Lanes PackedFeed::read(const gpu::Point &origin, Index line, Index k) const {
  Builder &b = matmul.shape.b;
  Bits inStage = toInt32(b, line % feed.lines * feed.depth + k % feed.depth);
  Index bit = locate(origin, line / feed.lines, k / feed.depth) * 8 +
              toIndex(b, evaluate(feed.slots, inStage)) * feed.bits;
  const TensorView &view = matmul.shape.scope.getView(feed.input->get());
  return LaneBuilder(b, 1).load(view, bit / getStorageBits(view.element));
}

void requestPackings(gpu::Launcher &launcher, const Tiling &tiling) {
  for (const Feed &feed : tiling.feeds)
    if (feed.isPacked)
      launcher.packings[cast<BlockArgument>(feed.input->get()).getArgNumber()] =
          PackedFeed(tiling.matmul, feed).getPacking();
}

} // namespace tercet::hopper
