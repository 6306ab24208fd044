#include "reference/layers/Sample.h"

#include <numeric>
#include <random>

namespace tercet::check {

using reference::Array;
using reference::Scalar;
using reference::Sizes;
using reference::State;

SampleOrder::SampleOrder(const Sizes &shape, uint64_t seed)
    : count(Array({}, shape).getCount()) {
  if (count == 0)
    return;
  std::mt19937_64 random(seed);
  auto draw = [&] { return static_cast<int64_t>(random() % count); };
  auto addEdge = [&](int64_t offset) {
    if (!llvm::is_contained(edges, offset))
      edges.push_back(offset);
  };
  addEdge(0);
  addEdge(count - 1);
  constexpr int kAtEachEnd = 2;
  int64_t inner = count;
  for (int64_t size : shape) {
    inner /= size;
    for (int i = 0; size > 1 && i < 2 * kAtEachEnd; ++i) {
      int64_t offset = draw(), end = i % 2 == 0 ? 0 : size - 1;
      addEdge(offset + (end - offset / inner % size) * inner);
    }
  }
  // Steps of the golden section leave the smallest gaps.
  constexpr double kGoldenSection = 0.6180339887;
  position = draw();
  stride = static_cast<int64_t>(static_cast<double>(count) * kGoldenSection);
  while (std::gcd(stride, count) != 1)
    ++stride;
}

std::optional<int64_t> SampleOrder::next() {
  if (edgesGiven < edges.size())
    return edges[edgesGiven++];
  while (visited < count) {
    ++visited;
    position = (position + stride) % count;
    if (!llvm::is_contained(edges, position))
      return position;
  }
  return std::nullopt;
}

static Scalar widen(const Scalar &value, const reference::FloatFormat &format,
                    const Sampling &sampling) {
  if (!std::isfinite(value.real) || value.state == State::Unspecified)
    return value;
  double margin =
      sampling.slack * std::max(std::abs(value.real), sampling.typicalSize);
  // A mask has the least finite number, and a bound past that would say
  // nothing.
  double low =
      std::min(value.low, std::max(value.low - margin, -format.largest));
  double high =
      std::max(value.high, std::min(value.high + margin, format.largest));
  return Scalar::within(value.real, low, high, value.mayBeNaN);
}

Comparison compareSample(reference::Interpreter &in, const Array &expected,
                         const Array &actual, const Sampling &sampling) {
  if (expected.getShape() != actual.getShape())
    return {
        {.verdict = in.mayDiverge ? Verdict::Undecided : Verdict::Mismatch,
         .detail = absl::StrCat("has shape ", formatShape(actual.getShape()),
                                ", but the reference has ",
                                formatShape(expected.getShape()))}};
  // Enough to tell one wrong element from a wrong tensor.
  constexpr int64_t kMostWrong = 16;
  reference::Laziness &laziness = *in.laziness;
  reference::ScalarType type = expected.getType();
  SampleOrder order(expected.getShape(), sampling.seed);
  Excerpt excerpt{expected.getShape()};
  int64_t count = 0, wrong = 0, start = laziness.getSteps();
  auto isEnough = [&] {
    return std::cmp_greater_equal(count, order.countEdges()) &&
           (laziness.getSteps() - start >= sampling.steps ||
            std::ssize(excerpt.offsets) >= sampling.elements);
  };
  for (std::optional<int64_t> offset;
       wrong < kMostWrong && !isEnough() && (offset = order.next()); ++count) {
    Scalar value = expected.get(*offset), got = actual.get(*offset);
    in.need(value);
    if (sampling.skipsUnspecified && value.state == State::Unspecified)
      continue;
    if (sampling.slack != 0 && type.format)
      value = widen(value, *type.format, sampling);
    wrong += !in.mayDiverge && !isPossible(type, value, got);
    excerpt.offsets.push_back(*offset);
    excerpt.expected.push_back(value);
    excerpt.actual.push_back(got);
  }
  return {judge(excerpt, type, sampling.isSigned, in.mayDiverge), count};
}

Finding judgeRefusal(const reference::Interpreter &in,
                     const reference::Refusal &refusal) {
  bool isOpen =
      in.mayDiverge || refusal.code == absl::StatusCode::kResourceExhausted;
  return {.verdict = isOpen ? Verdict::Undecided : Verdict::Mismatch,
          .detail = "succeeded, but the reference failed: " + refusal.message};
}

} // namespace tercet::check
