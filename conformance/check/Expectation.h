#ifndef TERCET_CONFORMANCE_CHECK_EXPECTATION_H
#define TERCET_CONFORMANCE_CHECK_EXPECTATION_H

#include "conformance/reference/Model.h"

namespace tercet::check {

/// From the best to the worst.
enum class Verdict {
  /// Every bit is the reference's, as it must be.
  Exact,
  /// Within bounds that hold for any device.
  Bounded,
  /// Those say too little, but it is within a tolerance found by experiment.
  Sampled,
  /// The device and the reference both ended with an error.
  BothFail,
  /// Nothing is wrong, but too much would have passed.
  Undecided,
  Mismatch,
};

std::string_view getName(Verdict verdict);

struct Finding {
  Verdict verdict;
  /// The greatest difference from the reference, and the greatest allowed.
  double error = 0, allowance = 0;
  /// For a mismatch, the first bad index and both values. Otherwise, anything
  /// that weakens the verdict.
  std::string detail;
  /// Otherwise it is of the whole call, which failed on one side or both.
  bool isOfOutput = false;
};

/// What any device must give for some inputs. See docs/checking.md.
class Expectation {
public:
  /// The model and the inputs must outlive it.
  Expectation(const reference::Model &model, std::span<Tensor *const> inputs);

  const reference::Evaluation &getEvaluation() const { return bounded; }

  /// Finds tolerances for outputs whose bounds are loose, by four more
  /// evaluations. Does nothing if there is no such output.
  void sample();

  /// Gives a finding for each output, or one if either side failed. `outputs`
  /// are in host memory.
  std::vector<Finding> judge(const absl::Status &status,
                             std::span<const Tensor> outputs) const;

private:
  const reference::Model &model;
  std::vector<Tensor *> inputs;
  reference::Evaluation bounded;
  /// By output, for those that were sampled.
  std::vector<std::optional<double>> tolerances;
};

} // namespace tercet::check

#endif // TERCET_CONFORMANCE_CHECK_EXPECTATION_H
