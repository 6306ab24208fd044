#include "reference/check/Trial.h"

#include "absl/status/status_macros.h"

#include <algorithm>

namespace tercet::check {

Wanted describeInputs(const reference::Model &model,
                      std::span<Tensor *const> given,
                      const Dimensions &dimensions) {
  return {model.getSignature(), given, dimensions,
          std::bind_front(&reference::Model::guessIndexLimit, &model)};
}

absl::StatusOr<std::unique_ptr<Trial>>
Trial::create(const reference::Model &model, std::span<Tensor *const> given,
              const Dimensions &dimensions, Floats floats) {
  // Odd, and more than a tile's rows.
  constexpr int64_t kDefaultSize = 7;
  std::unique_ptr<Trial> best;
  Rating bestRating = Rating::Fails;
  for (Range range : kRanges) {
    auto trial = std::make_unique<Trial>();
    ABSL_ASSIGN_OR_RETURN(
        trial->inputs,
        FullInputs::generate(describeInputs(model, given, dimensions),
                             kDefaultSize, floats, range));
    const reference::Evaluation &evaluation =
        trial->expectation.emplace(model, trial->inputs.addresses)
            .getEvaluation();
    if (Rating rating = rate(evaluation.status, evaluation.outputs);
        !best || rating > bestRating) {
      best = std::move(trial);
      bestRating = rating;
    }
    if (bestRating == Rating::Good ||
        std::ranges::all_of(given, &Tensor::hasValue))
      break;
  }
  return best;
}

} // namespace tercet::check
