#include "reference/interpreter/Indexing.h"

#include "reference/interpreter/Refusal.h"

using namespace mlir;

namespace tercet::reference {

Indexing::Indexing(AffineMap map, const Sizes &shape, const Sizes &loops,
                   unsigned operandNumber)
    : strides(loops.size()) {
  uint64_t stride = 1;
  for (size_t d = shape.size(); d-- > 0; stride *= shape[d]) {
    std::string name =
        absl::StrCat("dimension ", d, " of operand ", operandNumber);
    if (auto loop = dyn_cast<AffineDimExpr>(map.getResult(d)))
      requireSize(name, loops[loop.getPosition()], shape[d]);
    Formula formula(map.getResult(d), loops.size());
    if (!formula.isAffine())
      refuse("an indexing map may only multiply by constants and divide by "
             "positive constants");
    if (!formula.isLinear()) {
      irregulars.push_back({formula, shape[d], stride, name});
      continue;
    }

    Sizes point(loops.size());
    int64_t first = formula.evaluate(point);
    start += first * stride;
    long double low = first, high = first;
    for (size_t loop = 0; loop < loops.size(); point[loop++] = 0) {
      point[loop] = 1;
      auto step = static_cast<int64_t>(Int{formula.evaluate(point)} - first);
      strides[loop] += step * stride;
      (step < 0 ? low : high) +=
          static_cast<long double>(step) * (loops[loop] - 1);
    }
    auto clamp = [](long double index) {
      return static_cast<int64_t>(
          std::clamp<long double>(index, INT64_MIN, INT64_MAX));
    };
    if ((low < 0 || high >= shape[d]) && !llvm::is_contained(loops, 0))
      refuse(name, " has size ", shape[d], ", but is indexed from ", clamp(low),
             " to ", clamp(high));
  }
}

int64_t Indexing::getOffset(Shape point) const {
  uint64_t offset = start;
  for (size_t loop = 0; loop < point.size(); ++loop)
    offset += point[loop] * strides[loop];
  for (const Irregular &irregular : irregulars) {
    int64_t index = irregular.formula.evaluate(point);
    if (index < 0 || index >= irregular.size)
      refuse(irregular.name, " has size ", irregular.size,
             ", but is indexed at ", index);
    offset += index * irregular.stride;
  }
  return static_cast<int64_t>(offset);
}

} // namespace tercet::reference
