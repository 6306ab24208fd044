#include "reference/interpreter/Laziness.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/SmallVector.h"

namespace tercet::reference {

/// These keep the stack and the heap within a few MB and a few hundred MB.
constexpr int kMaxDepth = 1000;
constexpr int64_t kMaxKnown = 1 << 21;

Array Laziness::defer(ScalarType type, Sizes shape,
                      std::function<Scalar(Shape)> compute) {
  auto read = [this, shape, compute = std::move(compute),
               known = std::make_shared<Known>()](int64_t offset) {
    if (auto found = known->find(offset); found != known->end())
      return found->second;
    auto leave = llvm::make_scope_exit([this] { --depth; });
    if (++depth > kMaxDepth)
      throw Exhausted{};
    spend(1);
    llvm::SmallVector<int64_t> index(shape.size());
    unravel(offset, shape, index);
    Scalar value = compute(index);

    if (++knownCount > kMaxKnown)
      forget();
    if (known->empty())
      filled.push_back(known);
    known->try_emplace(offset, value);
    return value;
  };
  return Array::defer(type, std::move(shape), std::move(read));
}

void Laziness::forget() {
  for (const std::shared_ptr<Known> &known : filled)
    *known = Known();
  filled.clear();
  knownCount = 0;
}

} // namespace tercet::reference
