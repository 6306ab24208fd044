// Beside the plain sum goes one of terms that are scaled down. That would lose
// tiny terms, so it is used only where the plain sum is not finite.

#include "compiler/frontend/builder/Means.h"

#include <cmath>

using namespace mlir;

namespace tercet::frontend {
namespace {

/// More than the number of terms that fit in memory.
constexpr double kHeadroom = 0x1p40;

/// f16 is summed in f32, which has room enough.
unsigned countSums(Type type) { return type.isF16() ? 1 : 2; }

Scalars getTerms(const Scalar &element) {
  if (countSums(element.getType()) == 1)
    return {element.widen()};
  return {element.widen(), element.widen() * (1 / kHeadroom)};
}

Scalar divide(ArrayRef<Scalar> sums, const Scalar &count) {
  if (sums.size() == 1)
    return sums[0] / count;
  Scalar isFinite = sums[0].abs() < HUGE_VAL;
  return isFinite.select(sums[0], sums[1]) /
         isFinite.select(count, count * (1 / kHeadroom));
}

} // namespace

Scalar average(ArrayRef<Scalar> elements) {
  Scalars sums = getTerms(elements.front());
  for (const Scalar &element : elements.drop_front())
    for (auto [sum, term] : llvm::zip_equal(sums, getTerms(element)))
      sum = sum + term;
  return divide(sums, sums[0].like(static_cast<double>(elements.size())));
}

Tensor average(Builder &builder, ArrayRef<Expr> extents,
               ArrayRef<unsigned> kept, const Access &input, Formula count) {
  Type type = input.tensor.type, wide = getWideType(type);
  Tensors sums =
      reduceTogether(builder, extents, kept, Combiner::Sum, wide, input,
                     countSums(type), [](Body &x) { return getTerms(x[0]); });
  auto inputs =
      llvm::map_to_vector(sums, [](const Tensor &sum) { return access(sum); });
  return generate(builder, sums[0].shape, type, inputs, [&](Body &x) {
    return divide(x.getInputs().take_front(sums.size()), count(x).to(wide));
  });
}

} // namespace tercet::frontend
