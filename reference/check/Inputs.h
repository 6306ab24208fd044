#ifndef TERCET_REFERENCE_CHECK_INPUTS_H
#define TERCET_REFERENCE_CHECK_INPUTS_H

#include "reference/interpreter/Evaluation.h"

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

/// Where made-up values lie. Each is tamer than the one before.
enum class Range { Wide, Positive, Ones, Zeros };
inline constexpr Range kRanges[] = {Range::Wide, Range::Positive, Range::Ones,
                                    Range::Zeros};

/// What is known of a program's inputs before the rest are made up.
struct Wanted {
  const Signature &signature;
  /// By position. Those that hold no value are to be made up.
  std::span<Tensor *const> given;
  Dimensions dimensions;
  /// `Model::guessIndexLimit`, if there is a model.
  std::function<std::optional<int64_t>(size_t,
                                       std::span<const reference::Sizes>)>
      guessIndexLimit;
};

/// How well some inputs suit a program, from the worst to the best.
enum class Rating { Fails, Empty, MostlyNaN, Good };

/// `Empty` is for the caller to find, since an output may be declared so.
Rating rate(const absl::Status &status,
            std::span<const reference::Array> outputs);

/// A full set of inputs, in host memory.
class FullInputs {
public:
  /// Makes up the missing ones, always in the same way. `defaultSize` is for
  /// the dimensions that nothing else decides.
  static absl::StatusOr<FullInputs> generate(const Wanted &wanted,
                                             int64_t defaultSize, Floats floats,
                                             Range range);

  /// Searches for the smallest sizes, and the widest range, that `attempt`
  /// finds good. Failing that, it gives the first inputs that were rated best.
  static absl::StatusOr<FullInputs>
  findSmallest(const Wanted &wanted,
               absl::FunctionRef<Rating(std::span<Tensor *const>)> attempt);

  /// By position.
  std::vector<Tensor *> addresses;
  /// The sizes that `defaultSize` gave.
  Dimensions defaults;

private:
  /// By position, for the inputs that are made up.
  std::vector<reference::Array> arrays;
  std::vector<Tensor> tensors;
};

} // namespace tercet::check

#endif // TERCET_REFERENCE_CHECK_INPUTS_H
