#include "reference/interpreter/Latitude.h"

namespace tercet::reference {

Scalar Latitude::choose(ScalarType type, const Scalar &result) {
  if (!type.format)
    return Scalar::ofInteger(result.integer);
  if (policy == kIgnore || !result.mayBeNumber())
    return Scalar::ofReal(result.real);

  random = random * 6364136223846793005U + 1442695040888963407U;
  bool isHeads = random >> 63 != 0;
  bool goesUp = policy == kErrUp || (policy == kErrAtRandom && isHeads) ||
                (policy == kErrAgainstRandom && !isHeads);
  // An unrounded end stands for the value beyond it.
  const FloatFormat &format = *type.format;
  double end = goesUp ? result.high : result.low, value = format.round(end);
  if (goesUp ? value < end : value > end)
    value = format.round(value + (goesUp ? 1 : -1) * format.getSpacing(end));
  return Scalar::ofReal(std::isnan(value) ? result.real : value);
}

} // namespace tercet::reference
