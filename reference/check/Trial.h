#ifndef TERCET_REFERENCE_CHECK_TRIAL_H
#define TERCET_REFERENCE_CHECK_TRIAL_H

#include "reference/check/Expectation.h"

#include <map>

namespace tercet::check {

/// Sizes by the names of dimensions. Those with no name go by `?`.
using Dimensions = std::map<std::string, int64_t>;

/// How floats are made up.
enum class Floats {
  /// About normally distributed, with every bit in use.
  Random,
  /// 1 or 2 with either sign. Most sums of these are exact in any order.
  Whole,
};

/// A full set of inputs, and what they must give.
class Trial {
public:
  /// Makes up each of `given` that holds no value, always in the same way. It
  /// tries tamer values while the reference fails or gives mostly NaN.
  static absl::StatusOr<std::unique_ptr<Trial>>
  create(const reference::Model &model, std::span<Tensor *const> given,
         const Dimensions &dimensions, Floats floats);

  /// In host memory.
  std::vector<Tensor *> inputs;
  std::optional<Expectation> expectation;

private:
  /// By position, for the inputs that are made up.
  std::vector<reference::Array> arrays;
  std::vector<Tensor> tensors;
};

} // namespace tercet::check

#endif // TERCET_REFERENCE_CHECK_TRIAL_H
