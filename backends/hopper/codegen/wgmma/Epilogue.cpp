// A thread's sums lie in pairs, too scattered for wide stores. So each warp
// puts a piece of its rows into shared memory, and reads it back as the result
// lies.

#include "backends/hopper/codegen/wgmma/Epilogue.h"

#include "backends/hopper/codegen/wgmma/MainLoop.h"
#include "backends/hopper/codegen/wgmma/Promotion.h"
#include "compiler/codegen/LongSums.h"
#include "compiler/ir/ValueSet.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tercet::hopper {

constexpr int64_t kMaxWidth = 8;

Epilogue::Epilogue(HopperLauncher &launcher, gpu::Matmul &matmul,
                   const Arithmetic &arithmetic, const Schedule &schedule,
                   int64_t warps)
    : launcher(launcher), b(launcher.b), matmul(matmul), arithmetic(arithmetic),
      along(matmul.getContiguousSide()), widening(launcher, kMaxWidth),
      schedule(schedule), isDirect(both(b, flag(b, !launcher.canFail()),
                                        schedule.splits.equals(1))),
      takesSecondLaunch(negate(b, isDirect)),
      boxes(launcher, matmul, arithmetic) {
  widening.add(matmul.shape, matmul.sides[along].ownLoops.back());
  widening.decide();
  if (matchPattern(isDirect, m_One()))
    return;
  if (!launcher.canFail() && launcher.options.isEnabled(kLastBlock)) {
    counters = launcher.getCounters();
    Index tiles = schedule.matrices * schedule.tiles[kA] * schedule.tiles[kB];
    takesSecondLaunch =
        both(b, takesSecondLaunch, Index(b, abi::kCounters) < tiles * warps);
  }
  SmallVector<Index> sizes = {schedule.splits, matmul.count(matmul.batch),
                              matmul.count(1 - along),
                              matmul.count(along).roundUp(kMaxWidth)};
  parts = TensorView::getDense(
      b,
      launcher.allocateScratch(matmul.sum,
                               Index(b, 0).onlyIf(isDirect, product(b, sizes))),
      matmul.sum, sizes);
}

void Epilogue::prepare(const Tiling &tiling) {
  isStoredByTma = both(b, isDirect, boxes.suits(tiling));
  when(b, isStoredByTma, [&] { boxes.mapResult(); });
}

void Epilogue::close() {
  when(b, isStoredByTma, [&] { boxes.close(); });
}

/// Groups of 8 words are swizzled, so that neither side has bank conflicts.
Index Epilogue::getSlot(Index row, Index column) const {
  Index plain =
      along == kB ? row * kPieceColumns + column : column * kRowsPerWarp + row;
  return {b, b.createOrFold<arith::XOrIOp>(Value(plain),
                                           Value(plain / 32 % 4 * 8))};
}

/// Registers cannot be indexed, so each piece has its own branch.
void Epilogue::stage(const TensorView &staging, Index piece, int64_t columns,
                     Value sums) {
  Index lane = launcher.getThread() % gpu::kWarp;
  int64_t count = cast<VectorType>(sums.getType()).getNumElements(),
          each = columns / 2;
  LaneBuilder lanes(b, along == kB ? 2 : 1);
  for (int64_t first = 0; first < count; first += each)
    when(b, piece.equals(first / each), [&] {
      for (int64_t i = 0; i < each; i += lanes.width) {
        Values values;
        for (int64_t j = 0; j < lanes.width; ++j)
          values.push_back(convertExactly(
              b, {b.createOrFold<vector::ExtractOp>(sums, first + i + j)},
              matmul.sum));
        Index slot = getSlot(lane / 4 + getRowOfSum(i),
                             lane % 4 * 2 + getColumnOfSum(i));
        lanes.store(staging, lanes.count(staging.offset + slot),
                    lanes.width == 1
                        ? values[0]
                        : b.create<vector::FromElementsOp>(
                              VectorType::get(2, matmul.sum), values));
      }
    });
}

Lanes Epilogue::locatePart(const LaneBuilder &lanes, Index split, Index matrix,
                           Lines lines) const {
  return lanes.getAddress(
      *parts, {split, matrix, lines[1 - along], lanes.count(lines[along])});
}

void Epilogue::emit(const Tiling &tiling, const Work &work, Index warp,
                    Value sums) {
  constexpr int64_t kWords = Tiling::kStagingBytes / 4;
  TensorView staging = TensorView::getDense(
      b,
      launcher.getShared(tiling.getStagingStart(), matmul.sum,
                         tiling.countConsumerWarps() * kWords),
      matmul.sum, {});
  staging.offset = warp * kWords;
  int64_t columns = std::min(tiling.columns, kPieceColumns);
  Lines first = {work.firsts[kA] + warp * kRowsPerWarp, work.firsts[kB]};
  Index pieces = (work.endOfB - first[kB])
                     .min(tiling.columns)
                     .ceilDiv(columns)
                     .onlyIf(first[kA] < matmul.count(kA), 0);

  auto finishPiece = [&](Index piece, int64_t width) {
    LaneBuilder lanes(b, width);
    Index lane = launcher.getThread() % gpu::kWarp;
    forRange(
        b, lane * width, kRowsPerWarp * columns, gpu::kWarp * width,
        [&](Index i) {
          Index row = along == kB ? i / columns : i % kRowsPerWarp;
          Index column = along == kB ? i % columns : i / kRowsPerWarp;
          Lines lines = {first[kA] + row, first[kB] + piece * columns + column};
          when(
              b, both(b, lines[kA] < matmul.count(kA), lines[kB] < work.endOfB),
              [&] {
                Index slot = staging.offset + getSlot(row, column);
                Value values =
                    lanes.load(staging, lanes.count(slot - slot % width)).value;
                lines[along] = lines[along] - lines[along] % width;
                gpu::ifElse(
                    b, isDirect,
                    [&] { finish(lanes, work.origin, lines, values); },
                    [&] {
                      lanes.store(
                          *parts,
                          locatePart(lanes, work.split, work.matrix, lines),
                          values);
                    });
              });
        });
  };
  gpu::ifElse(
      b, isStoredByTma, [&] { boxes.emit(tiling, work, warp, pieces, sums); },
      [&] {
        forRange(b, 0, pieces, 1, [&](Index piece) {
          synchronizeWarp(b);
          stage(staging, piece, columns, sums);
          synchronizeWarp(b);
          widening.forVersions(
              [&](int64_t width) { finishPiece(piece, width); });
        });
      });
  if (counters)
    when(b, negate(b, either(b, isDirect, takesSecondLaunch)),
         [&] { addPartsIfLast(tiling, work, warp, first); });
}

void Epilogue::addPartsIfLast(const Tiling &tiling, const Work &work,
                              Index warp, Lines first) {
  Index lane = launcher.getThread() % gpu::kWarp;
  Index tile =
      (work.matrix * schedule.tiles[kA] + work.tiles[kA]) * schedule.tiles[kB] +
      work.tiles[kB];
  synchronizeWarp(b);
  Value isLast = branch(
      b, lane.equals(0), b.getI1Type(),
      [&] {
        return Values{launcher.isLastArrival(
            counters, tile * tiling.countConsumerWarps() + warp,
            schedule.splits)};
      },
      [&] { return Values{flag(b, false)}; })[0];
  synchronizeWarp(b);
  isLast = broadcastInWarp(b, Bits(b, isLast).resize(32)).differs(0);
  Index rows = (matmul.count(kA) - first[kA]).min(kRowsPerWarp),
        columns = (matmul.count(kB) - first[kB]).min(tiling.columns);
  forRange(b, lane, (rows * columns).onlyIf(isLast, 0), gpu::kWarp,
           [&](Index i) {
             addParts(work.matrix,
                      {first[kA] + (along == kB ? i / columns : i % rows),
                       first[kB] + (along == kB ? i % columns : i / rows)});
           });
  synchronizeWarp(b);
}

void Epilogue::addParts(Index matrix, Lines lines) {
  LaneBuilder scalar(b, 1);
  auto read = [&](Index split) {
    return scalar.load(*parts, locatePart(scalar, split, matrix, lines)).value;
  };
  Value sum =
      forTerms(b, TermLoop{Index(b, 1), schedule.splits, Index(b, 1)},
               matmul.addition, kReductionChunk, read(Index(b, 0)),
               [&](ArrayRef<Index> split, ValueRange before) {
                 return Values{matmul.add(scalar, before[0], read(split[0]))};
               })[0];
  finish(scalar, matmul.getOrigin(matrix), lines, sum);
}

void Epilogue::finish(const LaneBuilder &lanes, const gpu::Point &origin,
                      Lines lines, Value sums) {
  gpu::Point point = origin;
  for (int side : {kA, kB})
    point = matmul.moveTo(point, matmul.sides[side].ownLoops, lines[side]);
  Lanes &last = point[matmul.sides[along].ownLoops.back()];
  Index first(b, last.value);
  last = lanes.count(first - first % lanes.width, /*isAligned=*/true);
  matmul.finish(lanes, point,
                scaleTotals(lanes, matmul, arithmetic, point, sums));
}

void Epilogue::emitSecondLaunch() {
  std::array sizes = {matmul.count(matmul.batch), matmul.count(1 - along),
                      matmul.count(along)};
  if (product(b, sizes).is(0))
    return;
  when(b, takesSecondLaunch, [&] {
    launcher.launchPoints("finish", sizes, [&](ArrayRef<Index> at) {
      addParts(at[0], {at[along == kA ? 2 : 1], at[along == kB ? 2 : 1]});
    });
  });
}

} // namespace tercet::hopper
