#ifndef TERCET_REFERENCE_LAYERS_SAMPLE_H
#define TERCET_REFERENCE_LAYERS_SAMPLE_H

#include "reference/check/Judgement.h"
#include "reference/interpreter/Interpreter.h"

namespace tercet::check {

/// The order in which a tensor's elements are sampled. It starts with the
/// edges: the first and the last element, and some at either end of each
/// dimension. All the rest follow, evenly spread.
class SampleOrder {
public:
  SampleOrder(const reference::Sizes &shape, uint64_t seed);

  size_t countEdges() const { return edges.size(); }
  /// An offset, or nothing once every element has been given.
  std::optional<int64_t> next();

private:
  int64_t count = 1;
  reference::Sizes edges;
  size_t edgesGiven = 0;
  /// The rest are `start + i * stride`, modulo `count`.
  int64_t position = 0, stride = 1, visited = 0;
};

struct Sampling {
  uint64_t seed = 0;
  /// Once the edges are done, the sample ends after about this many steps of
  /// the reference, or this many elements.
  int64_t steps = 0;
  int64_t elements = INT64_MAX;
  bool isSigned = true;
  /// Whether elements that may hold anything are passed over, and do not count
  /// against the verdict.
  bool skipsUnspecified = false;
  /// Widens the bounds of a finite float by this part of its size, or of
  /// `typicalSize` if that is larger.
  double slack = 0, typicalSize = 0;
};

struct Comparison {
  Finding finding;
  /// How many elements were looked at.
  int64_t count = 0;
  /// Whether it is undecided, and left to the comparison of later values.
  bool isDeferred = false;
};

/// Holds `actual` to `expected`, which is of the lazy interpreter `in`. A
/// mismatch may end the sample early.
Comparison compareSample(reference::Interpreter &in,
                         const reference::Array &expected,
                         const reference::Array &actual,
                         const Sampling &sampling);

/// The finding for a device that succeeded where the reference was refused.
Finding judgeRefusal(const reference::Interpreter &in,
                     const reference::Refusal &refusal);

} // namespace tercet::check

#endif // TERCET_REFERENCE_LAYERS_SAMPLE_H
