#ifndef TERCET_REFERENCE_CHECK_EXPECTATION_H
#define TERCET_REFERENCE_CHECK_EXPECTATION_H

#include "reference/check/Judgement.h"
#include "reference/interpreter/Model.h"

namespace tercet::check {

/// What any device must give for some inputs. See docs/checking.md.
class Expectation {
public:
  /// The model and the inputs must outlive it.
  Expectation(const reference::Model &model, std::span<Tensor *const> inputs);

  const reference::Evaluation &getEvaluation() const { return bounded; }

  /// Finds tolerances for outputs whose bounds are loose, by four more
  /// evaluations. Does nothing if there is no such output.
  void sample();

  std::vector<Finding> judge(const absl::Status &status,
                             std::span<const Tensor> outputs) const;

private:
  const reference::Model &model;
  std::vector<Tensor *> inputs;
  reference::Evaluation bounded;
  Tolerances tolerances;
};

} // namespace tercet::check

#endif // TERCET_REFERENCE_CHECK_EXPECTATION_H
