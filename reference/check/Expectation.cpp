#include "reference/check/Expectation.h"

namespace tercet::check {

using reference::Latitude;

Expectation::Expectation(const reference::Model &model,
                         std::span<Tensor *const> inputs)
    : model(model), inputs(inputs.begin(), inputs.end()),
      bounded(model.evaluate(inputs, Latitude::kBound)),
      tolerances(bounded.outputs.size()) {}

void Expectation::sample() {
  tolerances = check::sample(
      bounded, model.getSignature(),
      [&](Latitude::Policy policy) { return model.evaluate(inputs, policy); });
}

std::vector<Finding> Expectation::judge(const absl::Status &status,
                                        std::span<const Tensor> outputs) const {
  return check::judge(bounded, model.getSignature(), tolerances, status,
                      outputs);
}

} // namespace tercet::check
