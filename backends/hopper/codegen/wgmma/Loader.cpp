#include "backends/hopper/codegen/wgmma/Loader.h"

#include "backends/hopper/abi/LaunchAbi.h"
#include "backends/hopper/codegen/layouts/Addresses.h"
#include "backends/hopper/codegen/wgmma/PackedFeed.h"
#include "compiler/codegen/KernelInterface.h"
#include "compiler/ir/Program.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace tercet::hopper {

/// TMA's strides, and the widest `cp.async`.
constexpr int64_t kChunkBytes = 16;

Loader::Loader(HopperLauncher &launcher, const gpu::Matmul &matmul,
               const Feed &feed, bool mayBeShared)
    : feed(feed), isBulk(flag(launcher.b, feed.isPacked)), launcher(launcher),
      b(launcher.b), matmul(matmul), boxHeight(feed.getOuter()),
      copiesWide(flag(b, false)), copiesWords(copiesWide) {
  if (!feed.input)
    return;
  view = &launcher.scope.getView(feed.input->get());
  map = matmul.shape.stage.root.getMatchingIndexingMap(feed.input);
  if (feed.isPacked)
    return;
  if (mayBeShared && feed.getBoxWidth() == feed.getInner())
    boxHeight /= 2;
  copiesWords = flag(b, feed.bits == 32);
  if (feed.isParameter || !matmul.isContiguous(feed.input, getLoops(true)))
    return;
  copiesWords = canCopy(4);
  copiesWide = canCopy(kChunkBytes);
  tryTensorMap();
}

ArrayRef<unsigned> Loader::getLoops(bool inner) const {
  return inner == feed.isAlongK ? matmul.k : matmul.sides[feed.side].ownLoops;
}

Index Loader::getStride(unsigned loop) const {
  Index stride(b, 0);
  for (auto [expr, step] : llvm::zip(map.getResults(), view->strides))
    stride =
        stride + step * getCoefficients(expr, map.getNumDims()).value()[loop];
  return stride;
}

Value Loader::canCopy(int64_t bytes) const {
  ArrayRef<unsigned> inner = getLoops(true);
  gpu::Point zeros(map.getNumDims(), Index(b, 0));
  SmallVector<Index> multiples = {
      {b, LaneBuilder(b, 1).getAddress(*view, map, zeros).value}};
  if (inner.size() > 1)
    multiples.push_back(matmul.shape.sizes[inner.back()]);
  for (unsigned loop = 0; loop < map.getNumDims(); ++loop)
    if (loop != inner.back())
      multiples.push_back(getStride(loop));
  Value holds = flag(b, true);
  for (Index multiple : multiples)
    holds = both(b, holds, (multiple % (bytes * 8 / feed.bits)).equals(0));
  return holds;
}

void Loader::tryTensorMap() {
  if (!map.isProjectedPermutation())
    return;
  // Such loops are one dimension of the map.
  auto areNeighbours = [&](ArrayRef<unsigned> loops) {
    std::optional<unsigned> previous;
    return llvm::all_of(loops, [&](unsigned loop) {
      std::optional<unsigned> position =
          map.getResultPosition(b.getAffineDimExpr(loop));
      bool follows = position && (!previous || *position == *previous + 1);
      previous = position;
      return follows;
    });
  };
  for (unsigned loop : matmul.listMatrixLoops())
    if (map.isFunctionOfDim(loop))
      matrixLoops.push_back(loop);
  ArrayRef<unsigned> inner = getLoops(true), outer = getLoops(false);
  if (!areNeighbours(inner) || !areNeighbours(outer) ||
      matrixLoops.size() + 2 > TensorMapRequest::kMaxRank)
    return;

  // TMA moves nibbles as bytes. It takes no size of 0, for which nothing runs.
  int64_t unit = std::max<int64_t>(feed.bits, 8), perUnit = unit / feed.bits;
  SmallVector<Index> request = {{b, unit / 8},
                                {b, feed.getBoxWidth() / perUnit},
                                {b, boxHeight},
                                {b, std::ssize(matrixLoops) + 2},
                                matmul.count(inner).ceilDiv(perUnit).max(1),
                                {b, 0}};
  Value isAligned = flag(b, true);
  auto add = [&](Index size, Index stride) {
    isAligned =
        both(b, isAligned, (stride % (kChunkBytes * 8 / feed.bits)).equals(0));
    request.append({size.max(1), (stride * feed.bits / 8).max(kChunkBytes)});
  };
  add(matmul.count(outer),
      outer.empty() ? Index(b, 0) : getStride(outer.back()));
  for (unsigned loop : matrixLoops)
    add(matmul.shape.sizes[loop], getStride(loop));
  isBulk = isAligned;
  copiesWide = flag(b, false);
  when(b, isBulk,
       [&] { launcher.mapTensor(feed.side, view->memref, request); });
}

void Loader::loadInBulk(const Request &request, Value isShared) const {
  if (!feed.isPacked)
    return loadBoxes(request, isShared);
  Index offset = PackedFeed(matmul, feed)
                     .locate(request.work.origin, request.work.tiles[feed.side],
                             request.stage);
  copyInBulk(b, request.address + feed.start,
             getGlobalAddress(b, view->memref) + toWord(b, offset),
             feed.countBytes(), request.barrier);
}

void Loader::loadBoxes(const Request &request, Value isShared) const {
  Index inner = request.stage * feed.depth;
  Index outer = request.work.firsts[feed.side];
  if (!feed.isAlongK)
    std::swap(inner, outer);
  int64_t width = feed.getBoxWidth(), perColumn = feed.getOuter() / boxHeight;
  auto load = [&](Index box, bool isMulticast) {
    Values operands = {
        request.address + feed.start +
            Value(toInt32(b, box * (width * boxHeight * feed.bits / 8))),
        referToTensorMap(b, feed.side), request.barrier,
        toInt32(b,
                (inner + box / perColumn * width) / (feed.bits == 4 ? 2 : 1)),
        toInt32(b, outer + box % perColumn * boxHeight)};
    for (unsigned loop : matrixLoops)
      operands.push_back(toInt32(b, request.work.origin[loop].value));
    size_t rank = matrixLoops.size() + 2;
    if (isMulticast)
      operands.push_back(toInt32(b, 0b11).resize(16));
    emitPtx(b,
            llvm::formatv(
                "cp.async.bulk.tensor.{0}d.shared::cluster.global."
                "mbarrier::complete_tx::bytes{1} [$0], [$1, {2}], [$2]{3};",
                rank, isMulticast ? ".multicast::cluster" : "",
                listOperands(3, rank),
                isMulticast ? ", $" + std::to_string(3 + rank) : ""),
            operands);
  };
  int64_t boxes = feed.getInner() / width * perColumn;
  gpu::ifElse(
      b, isShared,
      [&] {
        for (int64_t pair = 0; pair < boxes; pair += 2)
          load(launcher.getBlock() % 2 + pair, /*isMulticast=*/true);
      },
      [&] {
        for (int64_t box = 0; box < boxes; ++box)
          load(Index(b, box), /*isMulticast=*/false);
      });
}

void Loader::loadByThreads(const Request &request) const {
  gpu::ifElse(
      b, copiesWide, [&] { copyPieces(request, kChunkBytes); },
      [&] {
        gpu::ifElse(
            b, copiesWords, [&] { copyPieces(request, 4); },
            [&] { computePieces(request); });
      });
}

/// Neighbouring threads take pieces that are neighbours in global memory.
void Loader::forPieces(const Request &request, int64_t count,
                       function_ref<void(Bits, Index, Index)> body) const {
  int64_t lineStep = feed.isAlongK ? 1 : count;
  int64_t kStep = (feed.isAlongK ? count : 1) * feed.span;
  auto lines =
      gpu::LinearMap::strided(feed.lines / lineStep, lineStep * feed.depth);
  auto ks = gpu::LinearMap::strided(feed.depth / kStep, kStep);
  const gpu::Matmul::Factor &factor = matmul.sides[feed.side];
  gpu::LinearMap indices =
      matmul.isContiguous(feed.input ? feed.input : factor.operand,
                          factor.ownLoops)
          ? lines.then(ks)
          : ks.then(lines);
  forRange(b, launcher.getThread() % kWarpgroup, indices.countInputs(),
           kWarpgroup, [&](Index piece) {
             Bits slot = evaluate(feed.slots.after(indices), toInt32(b, piece));
             Index index(
                 b, fromWord(b, evaluate(indices, toInt32(b, piece)).resize(64),
                             b.getIndexType()));
             body(request.address + feed.start + Value(slot * feed.bits >> 3),
                  request.work.firsts[feed.side] + index / feed.depth,
                  request.stage * feed.depth + index % feed.depth);
           });
}

/// A place past the end gives the last one.
gpu::Point Loader::locate(const Work &work, Index line, Index k) const {
  gpu::Point point =
      matmul.moveTo(work.origin, matmul.sides[feed.side].ownLoops,
                    line.min(matmul.count(feed.side) - 1));
  return matmul.moveTo(point, matmul.k, k.min(matmul.count(matmul.k) - 1));
}

/// What lies past the end is filled with zeros.
void Loader::copyPieces(const Request &request, int64_t bytes) const {
  int64_t count = bytes * 8 / feed.bits;
  Bits base = getGlobalAddress(b, view->memref);
  forPieces(request, count, [&](Bits address, Index line, Index k) {
    Index linesLeft = matmul.count(feed.side) - line,
          kLeft = matmul.count(matmul.k) - k;
    Value isInside = Index(b, 0) < linesLeft.min(kLeft);
    Index valid =
        (feed.isAlongK ? kLeft : linesLeft).min(count).onlyIf(isInside, 0);
    Index element(b, LaneBuilder(b, 1)
                         .getAddress(*view, map, locate(request.work, line, k))
                         .value);
    emitPtx(
        b,
        Twine(bytes == kChunkBytes ? "cp.async.cg" : "cp.async.ca") +
            ".shared.global [$0], [$1], " + Twine(bytes) + ", $2;",
        Values{address,
               base + toWord(b, element.onlyIf(isInside, 0) * feed.bits / 8),
               toInt32(b, (valid * feed.bits).ceilDiv(8))});
  });
}

void Loader::computePieces(const Request &request) const {
  constexpr int64_t kLoadsInFlight = 8;
  int64_t count =
      feed.isParameter ? 1 : std::min(kLoadsInFlight, 128 / feed.bits);
  forPieces(request, count, [&](Bits address, Index line, Index k) {
    Values words(llvm::divideCeil(count * feed.bits, 32), toInt32(b, 0));
    for (int64_t i = 0; i < count; ++i) {
      Index at = k + (feed.isAlongK ? i : 0);
      Value element = matmul.evaluate(
          LaneBuilder(b, 1), feed.value,
          locate(request.work, line + (feed.isAlongK ? 0 : i), at));
      Bits bits =
          Bits(b, element).resize(32).onlyIf(at < matmul.count(matmul.k), 0);
      Value &word = words[i * feed.bits / 32];
      word = bits << i * feed.bits % 32 | word;
    }
    storeShared(b, address, words, count * feed.bits / 8);
  });
}

} // namespace tercet::hopper
