#include "reference/interpreter/Contraction.h"

#include <optional>

namespace tercet::reference {

static std::optional<std::vector<Ball>> readBalls(const Array &array,
                                                  int factorBits) {
  requireMemory(array.getCount(), sizeof(Ball));
  std::vector<Ball> balls(array.getCount());
  for (int64_t offset = 0; offset < array.getCount(); ++offset) {
    Scalar element = array.get(offset);
    if (!std::isfinite(element.real) ||
        (!element.isExact() && element.state != State::Bounded))
      return std::nullopt;
    balls[offset] = {element.real, element.isExact() ? 0 : element.getRadius()};
    if (factorBits != 0)
      balls[offset].radius += getCutError(balls[offset], factorBits);
  }
  return balls;
}

bool addProducts(const Sizes &loops, Factor left, Factor right,
                 const Indexing &output, std::span<Sum> sums, int factorBits) {
  auto a = readBalls(*left.array, factorBits),
       b = readBalls(*right.array, factorBits);
  if (!a || !b)
    return false;

  // The loops of one sum, and the rest, which are split by whether they move
  // along the right factor so that its elements are gathered once.
  Sizes terms(loops.size(), 1), columns = terms, rows = terms;
  for (size_t loop = 0; loop < loops.size(); ++loop)
    (output.getStride(loop) == 0            ? terms
     : right.indexing->getStride(loop) != 0 ? columns
                                            : rows)[loop] = loops[loop];
  size_t count = Array({}, terms).getCount();
  requireMemory(count, 2 * (sizeof(int64_t) + sizeof(Ball)));

  Sizes point(loops.size()), leftSteps, rightSteps;
  forEachIndex(terms, [&](Shape term) {
    leftSteps.push_back(left.indexing->getOffset(term) -
                        left.indexing->getOffset(point));
    rightSteps.push_back(right.indexing->getOffset(term) -
                         right.indexing->getOffset(point));
  });
  auto gather = [](const Ball *first, const Sizes &steps,
                   std::vector<Ball> &to) {
    for (size_t i = 0; i < to.size(); ++i)
      to[i] = first[steps[i]];
  };
  std::vector<Ball> row(count), column(count);
  forEachIndex(columns, [&](Shape outer) {
    gather(&(*b)[right.indexing->getOffset(outer)], rightSteps, column);
    forEachIndex(rows, [&](Shape inner) {
      for (size_t loop = 0; loop < loops.size(); ++loop)
        point[loop] = outer[loop] + inner[loop];
      gather(&(*a)[left.indexing->getOffset(point)], leftSteps, row);
      sums[output.getOffset(point)].addProducts(row, column);
    });
  });
  return true;
}

} // namespace tercet::reference
