// A merge sort in which each pair works out its own rank by binary searches, so
// that threads never wait for each other.

#include "compiler/codegen/gpu/Sort.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace tercet::gpu {

/// How many sorted runs one launch merges.
constexpr int64_t kWays = 8;

using Pair = std::pair<Index, Index>;

static Pair repeatWhile(Builder &b, Pair first, function_ref<Value(Pair)> holds,
                        function_ref<Pair(Pair)> step) {
  auto toPair = [&](ValueRange values) {
    return Pair({b, values[0]}, {b, values[1]});
  };
  Values start = {first.first, first.second};
  auto loop = b.create<scf::WhileOp>(ValueRange(start).getTypes(), start,
                                     nullptr, nullptr);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(loop.getBeforeBody());
  b.create<scf::ConditionOp>(holds(toPair(loop.getBeforeArguments())),
                             loop.getBeforeArguments());
  b.setInsertionPointToStart(loop.getAfterBody());
  Pair next = step(toPair(loop.getAfterArguments()));
  b.create<scf::YieldOp>(Values{next.first, next.second});
  return toPair(loop.getResults());
}

static TensorView allocateHalves(Launcher &launcher, Value isWanted,
                                 Index lists, Index length) {
  Builder &b = launcher.b;
  Index count = (lists * length * 2).onlyIf(isWanted, 0);
  return TensorView::getDense(b,
                              launcher.allocateScratch(b.getIndexType(), count),
                              b.getIndexType(), {Index(b, 2), lists, length});
}

SortedLists::SortedLists(Launcher &launcher, Value isWanted, Index lists,
                         Index length, function_ref<Index(Index, Index)> getKey)
    : b(launcher.b), lists(lists), length(length),
      keys(allocateHalves(launcher, isWanted, lists, length)),
      positions(allocateHalves(launcher, isWanted, lists, length)),
      current(b, 0) {
  when(b, isWanted, [&] {
    launcher.launchPoints("keys", {lists, length}, [&](ArrayRef<Index> at) {
      write(current, at[0], at[1], getKey(at[0], at[1]), at[1]);
    });
  });
  current =
      repeatWhile(
          b, {current, Index(b, 1)},
          [&](Pair state) { return both(b, isWanted, state.second < length); },
          [&](Pair state) {
            current = state.first;
            launcher.launchPoints(
                "merge", {lists, length},
                [&](ArrayRef<Index> at) { merge(at[0], at[1], state.second); });
            return Pair(Index(b, 1) - current, state.second * kWays);
          })
          .first;
}

Index SortedLists::read(const TensorView &view, Index list, Index rank) const {
  LaneBuilder scalar(b, 1);
  return {
      b,
      scalar.load(view, scalar.getAddress(view, {current, list, rank})).value};
}

void SortedLists::write(Index half, Index list, Index rank, Index key,
                        Index position) {
  LaneBuilder scalar(b, 1);
  Lanes address = scalar.getAddress(keys, {half, list, rank});
  scalar.store(keys, address, key);
  scalar.store(positions, address, position);
}

Index SortedLists::search(Index list, Index begin, Index end, Index key) const {
  return repeatWhile(
             b, {begin, end},
             [](Pair range) { return range.first < range.second; },
             [&](Pair range) {
               Index middle = (range.first + range.second) / 2;
               Value isLess = getKey(list, middle) < key;
               return Pair((middle + 1).onlyIf(isLess, range.first),
                           range.second.onlyIf(isLess, middle));
             })
      .first;
}

/// Moves one pair from its sorted run, of length `run`, into the merged one.
void SortedLists::merge(Index list, Index rank, Index run) {
  Index own = rank - rank % run, first = rank - rank % (run * kWays);
  Index key = getKey(list, rank);
  Value merged = forRange(
      b, first, (first + run * kWays).min(length), run,
      Value(first + rank - own), [&](Index begin, ValueRange before) {
        Index end = begin.onlyIf(begin.equals(own), (begin + run).min(length));
        // An equal key of an earlier run comes first.
        Index bound = (key + 1).onlyIf(begin < own, key);
        return Values{search(list, begin, end, bound) - begin + before[0]};
      })[0];
  write(Index(b, 1) - current, list, {b, merged}, key, getPosition(list, rank));
}

} // namespace tercet::gpu
