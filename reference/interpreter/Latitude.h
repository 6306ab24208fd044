#ifndef TERCET_REFERENCE_INTERPRETER_LATITUDE_H
#define TERCET_REFERENCE_INTERPRETER_LATITUDE_H

#include "reference/interpreter/scalar/Scalar.h"

namespace tercet::reference {

/// What an evaluation does where devices may differ in a float: in a sum, a
/// fused product or an approximated function.
class Latitude {
public:
  enum Policy {
    /// Goes on with its own value alone.
    kIgnore,
    /// Carries bounds along, so that the outputs' hold for any device.
    kBound,
    /// The rest act as a device that always errs as much as it may: upward,
    /// downward, either way at random, or against those same random choices.
    kErrUp,
    kErrDown,
    kErrAtRandom,
    kErrAgainstRandom,
  };

  explicit Latitude(Policy policy) : policy(policy) {}

  /// Treats the result of an op.
  void apply(ScalarType type, Scalar &result) {
    if (policy != kBound && result.state == State::Bounded)
      result = choose(type, result);
  }

private:
  Scalar choose(ScalarType type, const Scalar &result);

  Policy policy;
  uint64_t random = 1;
};

} // namespace tercet::reference

#endif // TERCET_REFERENCE_INTERPRETER_LATITUDE_H
