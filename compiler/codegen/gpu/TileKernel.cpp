#include "compiler/codegen/gpu/TileKernel.h"

#include "compiler/codegen/Bits.h"
#include "compiler/ir/ValueSet.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tercet::gpu {

Value selectAmong(Builder &b, ValueRange values, Index position) {
  Value chosen = values.front();
  for (int64_t other = 1; other < std::ssize(values); ++other)
    chosen = b.createOrFold<arith::SelectOp>(position.equals(other),
                                             values[other], chosen);
  return chosen;
}

void TileKernel::orient(Matmul &matmul) {
  if (matmul.getContiguousSide() == 0 && !matmul.groups)
    std::swap(matmul.sides[0], matmul.sides[1]);
}

std::optional<TileKernel::Factors>
TileKernel::fit(const Matmul &matmul, Type element, int64_t depth) {
  Factors factors = {Scaled{matmul.sides[0].value}, {matmul.sides[1].value}};
  if (!element)
    return factors;
  if (!matmul.sum.isF32() && !(matmul.sum.isInteger(32) && element.isInteger()))
    return std::nullopt;
  ValueSets sets;
  for (auto [factor, whole] : llvm::zip(factors, matmul.sides)) {
    if (sets.get({whole.value}).fits(element))
      continue;
    factor = splitScale(whole);
    if (!factor.scale || !sets.get({factor.unscaled}).fits(element) ||
        !matmul.keepsScaleFor(whole, depth))
      return std::nullopt;
  }
  // A product of more than three fractions might be subnormal (RangeWatch.cpp).
  if (factors[0].scale && factors[1].scale &&
      llvm::all_of(factors, [&](const Scaled &factor) {
        return sets.get({factor.unscaled}).quantum < 0;
      }))
    return std::nullopt;
  return factors;
}

TileKernel::TileKernel(Launcher &launcher, Matmul &matmul, Tiling tiling)
    : launcher(launcher), b(launcher.b), matmul(matmul), tiling(tiling),
      factors(fit(matmul, tiling.element, tiling.depth).value()),
      readers{FactorReader(launcher, matmul, 0, tiling.run,
                           tiling.readsAlongK ||
                               FactorReader::liesAlongK(matmul, 0)),
              FactorReader(launcher, matmul, 1, tiling.run,
                           tiling.readsAlongK ||
                               FactorReader::liesAlongK(matmul, 1))},
      widening(launcher, kLanes),
      watch(launcher, matmul,
            /*scalesLate=*/factors[0].scale || factors[1].scale) {
  widening.add(matmul.shape, matmul.sides[1].ownLoops.back());
  widening.decide();
}

void TileKernel::emit(StringRef name) {
  SmallVector<Index> tiles = {matmul.count(matmul.batch),
                              readers[0].lines.ceilDiv(tiling.lines[0]),
                              readers[1].lines.ceilDiv(tiling.lines[1])};
  launcher.launch(
      name, {product(b, tiles), Index(b, tiling.threads), tiling.threads}, [&] {
        SmallVector<Index> tile = unflatten(launcher.getBlock(), tiles);
        moveTo(tile[0], tile[1] * tiling.lines[0], tile[2] * tiling.lines[1]);
        auto multiplyAll = [&] {
          conclude(accumulate(start(), Index(b, 0), readers[0].depth));
        };
        matmul.groups ? forGroups(multiplyAll) : multiplyAll();
      });
}

/// The whole tile is multiplied for each group that has rows in it.
void TileKernel::forGroups(function_ref<void()> body) {
  Index end = (firsts[0] + tiling.lines[0]).min(readers[0].lines);
  forRange(
      b, firsts[0], end, 1, Value(firsts[0]), [&](Index row, ValueRange first) {
        Index choice = matmul.getChoice(origin, row), next = row + 1;
        Value goesOn =
            both(b, next < end,
                 choice.equals(matmul.getChoice(origin, next.min(end - 1))));
        when(b, negate(b, goesOn), [&] {
          origin[matmul.groups.value().loop] = choice;
          group = {Index(b, first[0]), next};
          body();
          launcher.synchronize();
        });
        return Values{Index(b, first[0]).onlyIf(goesOn, next)};
      });
}

void TileKernel::moveTo(Index matrix, Index firstRow, Index firstColumn) {
  origin = matmul.getOrigin(matrix);
  firsts = {firstRow, firstColumn};
}

Values TileKernel::start() {
  Values state = watch.start();
  watched = state.size();
  state.append(getZeroSums());
  chunk = getChunk();
  if (chunk)
    state.append(getZeroSums());
  return state;
}

Values TileKernel::carryAll(ValueRange sumsAndTotals) {
  Values next(sumsAndTotals);
  for (size_t sum = 0, total = next.size() / 2; total < next.size();
       ++sum, ++total) {
    CompensatedSum carried = carry({next[total], next[sum]});
    next[total] = carried.total;
    next[sum] = carried.rest;
  }
  return next;
}

void TileKernel::conclude(ValueRange state) {
  watch.conclude(state.take_front(watched), countSharedBytes());
  ValueRange sums = state.drop_front(watched);
  if (!chunk)
    return store(sums);
  store(ValueRange(carryAll(sums)).take_back(sums.size() / 2));
}

/// Visits the runs of both tiles that this thread fetches. Where threads are to
/// spare, they get a k or a line that is outside the tile.
void TileKernel::forRuns(function_ref<void(int, Index, Index)> body) {
  for (int side : {0, 1}) {
    int64_t lines = tiling.lines[side];
    for (int64_t first = 0; first < lines * tiling.depth;
         first += tiling.threads * tiling.run) {
      Index flat = launcher.getThread() * tiling.run + first;
      if (readers[side].isAlongK)
        body(side, flat / tiling.depth, flat % tiling.depth);
      else
        body(side, flat % lines, flat / lines);
    }
  }
}

Values TileKernel::fetchWords(int side, Index line, Index k) {
  Number source = ValueSets().skipConversions({factors[side].unscaled});
  int64_t perWord = 32 / tiling.element.getIntOrFloatBitWidth();
  SmallVector<Type> types(tiling.run / perWord, b.getI32Type());
  auto pack = [&](ValueRange run) {
    Values words(types.size(),
                 b.create<arith::ConstantOp>(b.getI32IntegerAttr(0)));
    for (auto [i, value] : llvm::enumerate(run)) {
      Bits bits(b,
                convertExactly(b, {value, source.isUnsigned}, tiling.element));
      words[i / perWord] =
          bits.resize(32) << i % perWord * bits.getWidth() | words[i / perWord];
    }
    return words;
  };
  return readers[side].read(source.value, origin, line, k, types, pack);
}

/// They follow the watch's flags.
Value TileKernel::getScales(int side) {
  return launcher.getShared(countSharedBytes() + 16 +
                                side * tiling.lines[0] * 4,
                            b.getI32Type(), tiling.lines[side]);
}

/// Visits the lines whose scales this thread fetches, which may be past the
/// tile.
void TileKernel::forScales(function_ref<void(int, Index)> body) {
  for (int side : {0, 1})
    for (int64_t first = 0; factors[side].scale && first < tiling.lines[side];
         first += tiling.threads)
      body(side, launcher.getThread() + first);
}

Value TileKernel::fetchScale(int side, Index line, Index k, Value isWanted) {
  Value isInside = both(b, line < tiling.lines[side],
                        line + firsts[side] < readers[side].lines);
  return branch(
      b, both(b, isWanted, isInside), matmul.sum,
      [&] {
        Point point = matmul.moveTo(origin, matmul.sides[side].ownLoops,
                                    line + firsts[side]);
        return Values{matmul.evaluate(LaneBuilder(b, 1), factors[side].scale,
                                      matmul.moveTo(point, matmul.k, k))};
      },
      [&] {
        return Values{b.create<arith::ConstantOp>(b.getZeroAttr(matmul.sum))};
      })[0];
}

/// Each round fetches tiles into registers while it multiplies those before.
Values TileKernel::accumulate(ValueRange state, Index begin, Index end) {
  auto isInTile = [&](int side, Index line, Index k) {
    int64_t lines = tiling.lines[side];
    return lines * tiling.depth % (tiling.threads * tiling.run) == 0
               ? flag(b, true)
               : both(b, line < lines, k < tiling.depth);
  };
  // Takes the tiles in shared memory, which end at `k`.
  auto addTiles = [&](Index k, ValueRange before) {
    if (!chunk)
      return multiply(before);
    size_t count = before.size() / 2;
    Values after = multiply(before.take_front(count));
    llvm::append_range(after, before.take_back(count));
    Index inChunk(b, b.createOrFold<arith::AndIOp>(k, *chunk - 1));
    return branch(
        b, inChunk.equals(0), before.getTypes(),
        [&] { return carryAll(after); }, [&] { return after; });
  };
  auto round = [&](Index first, ValueRange before) {
    Values seen(before.take_front(watched));
    SmallVector<Values> runs;
    forRuns([&](int side, Index line, Index k) {
      Value isWanted = both(b, first < end, isInTile(side, line, k));
      runs.push_back(fetch(side, line + firsts[side],
                           (k + first).onlyIf(isWanted, readers[0].depth)));
    });
    Values scales;
    forScales([&](int side, Index line) {
      scales.push_back(fetchScale(side, line, first, first < end));
    });
    ValueRange sums = before.drop_front(watched);
    Values after = branch(
        b, first.equals(begin), sums.getTypes(), [&] { return Values(sums); },
        [&] { return addTiles(first, sums); });
    launcher.synchronize();
    const Values *run = runs.begin();
    forRuns([&](int side, Index line, Index k) {
      when(b, isInTile(side, line, k), [&] { stash(side, line, k, *run); });
      // All that an `element` holds is moderate.
      if (!tiling.element)
        seen = watch.observe(seen, *run);
      ++run;
    });
    const Value *scale = scales.begin();
    forScales([&](int side, Index line) {
      when(b, line < tiling.lines[side], [&] {
        b.create<memref::StoreOp>(Bits(b, *scale), getScales(side),
                                  Value(line));
      });
      ++scale;
    });
    seen = watch.observe(seen, scales);
    launcher.synchronize();
    seen.append(after);
    return seen;
  };
  return forRange(b, begin, end + tiling.depth, tiling.depth, state, round);
}

Point TileKernel::locate(Index row, Index column) const {
  return matmul.moveTo(matmul.moveTo(origin, matmul.sides[0].ownLoops, row),
                       matmul.sides[1].ownLoops, column);
}

Value TileKernel::repair(Index row, Index column, Value sums) {
  auto repairEach = [&] {
    return forRange(
        b, 0, (readers[1].lines - column).min(kLanes), 1, sums,
        [&](Index lane, ValueRange before) {
          Value sum = watch.repair(
              b.create<vector::ExtractOp>(before[0], lane.getFoldResult()),
              locate(row, column + lane));
          return Values{
              b.create<vector::InsertOp>(sum, before[0], lane.getFoldResult())};
        });
  };
  return branch(b, watch.hasDoubts, sums.getType(), repairEach,
                [&] { return Values{sums}; })[0];
}

void TileKernel::finish(Index row, Index column, Value sums) {
  row = row + firsts[0];
  column = column + firsts[1];
  Value hasRow = group ? both(b, group->first <= row, row < group->second)
                       : row < readers[0].lines;
  when(b, both(b, hasRow, column < readers[1].lines),
       [&] { finishInside(row, column, repair(row, column, sums)); });
}

void TileKernel::finishInside(Index row, Index column, Value sums) {
  auto finishPart = [&](Index lane, int64_t width) {
    LaneBuilder lanes(b, width);
    Point point = locate(row, column + lane);
    Lanes &moving = point[matmul.sides[1].ownLoops.back()];
    Index first(b, moving.value);
    moving = lanes.count(first - first % width, /*isAligned=*/true);
    Values parts;
    for (int64_t i = 0; i < width; ++i)
      parts.push_back(
          b.create<vector::ExtractOp>(sums, (lane + i).getFoldResult()));
    matmul.finish(lanes, point,
                  width == 1 ? parts[0]
                             : b.create<vector::FromElementsOp>(
                                   VectorType::get(width, matmul.sum), parts));
  };
  widening.forVersions([&](int64_t width) {
    forRange(b, 0, kLanes, width, [&](Index lane) {
      when(b, column + lane < readers[1].lines,
           [&] { finishPart(lane, width); });
    });
  });
}

} // namespace tercet::gpu
