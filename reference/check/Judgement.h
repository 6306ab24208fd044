#ifndef TERCET_REFERENCE_CHECK_JUDGEMENT_H
#define TERCET_REFERENCE_CHECK_JUDGEMENT_H

#include "reference/interpreter/Evaluation.h"
#include "reference/interpreter/Latitude.h"

#include <optional>

namespace tercet::check {

/// From the best to the worst.
enum class Verdict {
  /// Every bit is the reference's, as it must be.
  Exact,
  /// Within bounds that hold for any device.
  Bounded,
  /// Those say too little, but it is within a tolerance found by experiment.
  Sampled,
  /// The shapes agree, and have no elements to compare.
  Empty,
  /// The device and the reference both ended with an error.
  BothFail,
  /// Nothing is wrong, but too much would have passed.
  Undecided,
  Mismatch,
};

std::string_view getName(Verdict verdict);

/// Whether values were compared, and agree.
inline bool isAgreement(Verdict verdict) { return verdict <= Verdict::Sampled; }

/// Such an output has no values that could be wrong.
bool isDeclaredEmpty(const Signature::Parameter &output);

struct Finding {
  Verdict verdict;
  /// The greatest difference from the reference, and the greatest allowed.
  double error = 0, allowance = 0;
  /// For a mismatch, the first bad index and both values. Otherwise, anything
  /// that weakens the verdict.
  std::string detail;
  /// Otherwise it is of the whole call, which failed on one side or both.
  bool isOfOutput = false;
  /// Whether the reference computed nothing but NaN, which most faults keep.
  bool isAllNaN = false;
};

/// Whether a device may store `got` where the reference has `expected`.
bool isPossible(reference::ScalarType type, const reference::Scalar &expected,
                const reference::Scalar &got);

/// Some elements of a tensor of `shape`, with the offset at which each lies.
struct Excerpt {
  reference::Sizes shape;
  reference::Sizes offsets;
  std::vector<reference::Scalar> expected;
  std::vector<reference::Scalar> actual;
};

Finding judge(const Excerpt &excerpt, reference::ScalarType type, bool isSigned,
              bool mayDiverge);

/// By output, for those that were sampled.
using Tolerances = std::vector<std::optional<double>>;

/// Gives a finding for each output, or one if either side failed. `outputs` are
/// in host memory.
std::vector<Finding> judge(const reference::Evaluation &expected,
                           const Signature &signature,
                           const Tolerances &tolerances,
                           const absl::Status &status,
                           std::span<const Tensor> outputs);

/// Gives a tolerance for each output whose bounds are loose, from how far the
/// evaluations that `err` makes are from `expected`.
Tolerances sample(
    const reference::Evaluation &expected, const Signature &signature,
    absl::FunctionRef<reference::Evaluation(reference::Latitude::Policy)> err);

} // namespace tercet::check

#endif // TERCET_REFERENCE_CHECK_JUDGEMENT_H
