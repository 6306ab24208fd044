#include "backends/hopper/codegen/wgmma/BoxStores.h"

#include "backends/hopper/codegen/layouts/Addresses.h"
#include "backends/hopper/codegen/wgmma/Promotion.h"
#include "backends/hopper/codegen/wgmma/Wgmma.h"
#include "compiler/codegen/KernelInterface.h"
#include "compiler/ir/Program.h"
#include "compiler/ir/ValueSet.h"

using namespace mlir;

namespace tercet::hopper {

/// The operands have the first two.
constexpr int64_t kSlot = 2;
constexpr int64_t kSumsInPiece = kPieceColumns / 2;

BoxStores::BoxStores(HopperLauncher &launcher, const gpu::Matmul &matmul,
                     const Arithmetic &arithmetic)
    : launcher(launcher), b(launcher.b), matmul(matmul), arithmetic(arithmetic),
      result(matmul.shape.stage.getLast()->getResult(0)),
      inner(matmul.getContiguousSide()) {}

int64_t BoxStores::getBits() const {
  return getStorageBits(getElementTypeOrSelf(result));
}

Value BoxStores::suits(const Tiling &tiling) const {
  // A narrower tile's time goes into its loads.
  constexpr int64_t kLeastColumns = 128, kStrideBits = 128;
  SmallVector<AffineExpr> order;
  for (unsigned loop : llvm::concat<const unsigned>(
           matmul.batch, matmul.sides[1 - inner].ownLoops,
           matmul.sides[inner].ownLoops))
    order.push_back(b.getAffineDimExpr(loop));
  // A conversion of layouts would use the same shared memory.
  if (!launcher.options.isEnabled(kTmaStore) ||
      !launcher.options.isEnabled(kWgmmaRegisterOperand) ||
      tiling.columns < kLeastColumns || matmul.groups || getBits() < 8 ||
      getBits() > 32 || matmul.shape.stage.getLast()->getNumResults() != 1 ||
      !llvm::equal(matmul.shape.stage.getResultMap().getResults(), order))
    return flag(b, false);
  return (matmul.count(inner) % (kStrideBits / getBits())).equals(0);
}

void BoxStores::mapResult() const {
  int64_t bytes = getBits() / 8;
  Index pitch = matmul.count(inner) * bytes, lines = matmul.count(1 - inner);
  launcher.mapTensor(kSlot, launcher.scope.getView(result).memref,
                     {{b, bytes},
                      {b, countLines(inner)},
                      {b, countLines(1 - inner)},
                      /*rank=*/{b, 3},
                      matmul.count(inner),
                      {b, 0},
                      lines,
                      pitch,
                      matmul.count(matmul.batch),
                      pitch * lines});
}

/// Registers cannot be indexed, so each piece has its own branch.
Values BoxStores::select(Value sums, Index piece) const {
  Values all = getElements(b, sums);
  Values chosen(ArrayRef(all).take_front(kSumsInPiece));
  for (int64_t other = 1; other < std::ssize(all) / kSumsInPiece; ++other)
    chosen = branch(
        b, piece.equals(other), ValueRange(chosen).getTypes(),
        [&] {
          return getElements(
              b, pin(b, makeVector(b, ArrayRef(all).slice(other * kSumsInPiece,
                                                          kSumsInPiece))));
        },
        [&] { return chosen; });
  return chosen;
}

void BoxStores::emit(const Tiling &tiling, const Work &work, Index warp,
                     Index pieces, Value sums) const {
  int64_t bits = getBits(), boxBytes = kRowsPerWarp * kPieceColumns * bits / 8;
  int64_t buffers = std::min<int64_t>(Tiling::kStagingBytes / boxBytes, 2);
  gpu::LinearMap slots =
      layOutBoxes(countLines(1 - inner), countLines(inner), bits);
  Bits staging = getSharedAddress(
      b,
      launcher.getShared(tiling.getStagingStart(), b.getI8Type(),
                         tiling.countConsumerWarps() * Tiling::kStagingBytes));
  Index lane = launcher.getThread() % gpu::kWarp;
  LaneBuilder scalar(b, 1);
  // A thread's two neighbouring columns go in one store.
  int64_t run = inner == kB ? 2 : 1;

  auto stage = [&](Bits box, std::array<Index, 2> firsts, ValueRange own) {
    Values words;
    for (int64_t i = 0; i < kSumsInPiece; ++i) {
      std::array within = {lane / 4 + getRowOfSum(i),
                           lane % 4 * 2 + getColumnOfSum(i)};
      // TMA leaves out what lies past an end.
      gpu::Point point = work.origin;
      for (int side : {kA, kB})
        point = matmul.moveTo(
            point, matmul.sides[side].ownLoops,
            (firsts[side] + within[side]).min(matmul.count(side) - 1));
      Value sum = scaleTotals(scalar, matmul, arithmetic, point,
                              convertExactly(b, {own[i]}, matmul.sum));
      words.push_back(
          Bits(b, toStorage(b, matmul.getResult(scalar, point, sum)))
              .resize(32));
      if (std::ssize(words) < run)
        continue;
      if (run == 2 && bits < 32)
        words = {Bits(b, words[1]) << bits | words[0]};
      Bits slot =
          evaluate(slots, toInt32(b, within[1 - inner] * countLines(inner) +
                                         within[inner] - (run - 1)));
      storeShared(b, box + Value(slot * (bits / 8)), words, run * bits / 8);
      words.clear();
    }
  };
  forRange(b, 0, pieces, 1, [&](Index piece) {
    std::array firsts = {work.firsts[kA] + warp * kRowsPerWarp,
                         work.firsts[kB] + piece * kPieceColumns};
    Bits box = staging + Value(toInt32(b, warp * Tiling::kStagingBytes +
                                              piece % buffers * boxBytes));
    // The last tile may have ended in either buffer.
    gpu::ifElse(
        b, piece.equals(0),
        [&] { emitPtx(b, "cp.async.bulk.wait_group.read 0;"); },
        [&] {
          emitPtx(b,
                  "cp.async.bulk.wait_group.read " + Twine(buffers - 1) + ";");
        });
    synchronizeWarp(b);
    stage(box, firsts, select(sums, piece));
    emitPtx(b, "fence.proxy.async.shared::cta;");
    synchronizeWarp(b);
    when(b, lane.equals(0), [&] {
      emitPtx(b,
              "cp.async.bulk.tensor.3d.global.shared::cta.bulk_group "
              "[$0, {$1, $2, $3}], [$4];\n\tcp.async.bulk.commit_group;",
              Values{referToTensorMap(b, kSlot), toInt32(b, firsts[inner]),
                     toInt32(b, firsts[1 - inner]), toInt32(b, work.matrix),
                     box});
    });
  });
}

void BoxStores::close() const { emitPtx(b, "cp.async.bulk.wait_group 0;"); }

} // namespace tercet::hopper
