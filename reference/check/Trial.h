#ifndef TERCET_REFERENCE_CHECK_TRIAL_H
#define TERCET_REFERENCE_CHECK_TRIAL_H

#include "reference/check/Expectation.h"
#include "reference/check/Inputs.h"

namespace tercet::check {

/// `given`, with what a model can say of its other inputs.
Wanted describeInputs(const reference::Model &model,
                      std::span<Tensor *const> given,
                      const Dimensions &dimensions);

/// A full set of inputs, and what they must give.
struct Trial {
  /// Makes up each of `given` that holds no value. It tries tamer values while
  /// the reference fails or gives mostly NaN.
  static absl::StatusOr<std::unique_ptr<Trial>>
  create(const reference::Model &model, std::span<Tensor *const> given,
         const Dimensions &dimensions, Floats floats);

  FullInputs inputs;
  std::optional<Expectation> expectation;
};

} // namespace tercet::check

#endif // TERCET_REFERENCE_CHECK_TRIAL_H
