#include "backends/cpu/codegen/RowBlocks.h"

using namespace mlir;

namespace tercet::cpu {

static Range share(MatmulScope &operands, Index height, Index parts,
                   Index tasks) {
  const Matmul &matmul = operands.matmul;
  Index down = matmul.groups
                   ? operands.m
                   : operands.count(matmul.batch) * operands.m.ceilDiv(height);
  auto [begin, end] = operands.task.share(down * parts, tasks);
  return {begin, end};
}

RowBlocks::RowBlocks(MatmulScope &operands, Index height, Index parts,
                     Index tasks)
    : operands(operands), height(height), parts(parts.max(1)),
      own(share(operands, height, parts, tasks)) {}

void RowBlocks::forEach(Body body) {
  if (const auto &groups = operands.matmul.groups)
    return forGroups(*groups, body);
  Index inMatrix = operands.m.ceilDiv(height).max(1);
  forRange(operands.b, own.begin / parts, own.end.ceilDiv(parts), 1,
           [&](Index block) {
             Index top = block % inMatrix * height, first = block * parts;
             body(operands.getOrigin(block / inMatrix),
                  {top, (top + height).min(operands.m)},
                  {(own.begin - first).max(0), (own.end - first).min(parts)});
           });
}

void RowBlocks::forGroups(const Contraction::Groups &groups, Body body) {
  Builder &b = operands.b;
  Point origin = operands.getOrigin(Index(b, 0));
  auto getChoice = [&](Index row) {
    return Index(
        b, operands.evaluate(LaneBuilder(b, 1), groups.chosen,
                             operands.at(origin, operands.matmul.m, row)));
  };
  // No block in which this task has a part ends later.
  Index end = (own.end.ceilDiv(parts) + height)
                  .min(operands.m)
                  .onlyIf(own.begin < own.end, 0);
  forRange(b, 0, end, 1, Value(Index(b, 0)), [&](Index row, ValueRange first) {
    Range rows{Index(b, first[0]), row + 1};
    Index choice = getChoice(row);
    Value goesOn = both(b, both(b, rows.end < end, rows.getSize() < height),
                        choice.equals(getChoice(rows.end.min(end - 1))));
    when(b, negate(b, goesOn), [&] {
      auto countPartsBefore = [&](Index weight) {
        return (weight - rows.begin * parts)
            .max(0)
            .ceilDiv(rows.getSize())
            .min(parts);
      };
      Range taken{countPartsBefore(own.begin), countPartsBefore(own.end)};
      Point chosen = origin;
      chosen[groups.loop] = choice;
      when(b, taken.begin < taken.end, [&] { body(chosen, rows, taken); });
    });
    return Values{rows.begin.onlyIf(goesOn, rows.end)};
  });
}

} // namespace tercet::cpu
