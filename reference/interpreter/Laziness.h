#ifndef TERCET_REFERENCE_INTERPRETER_LAZINESS_H
#define TERCET_REFERENCE_INTERPRETER_LAZINESS_H

#include "reference/interpreter/Array.h"

#include "llvm/ADT/DenseMap.h"

namespace tercet::reference {

/// Makes arrays whose elements are computed only when they are read, so that a
/// sample of a large result costs only what that sample depends on. It must
/// outlive them.
class Laziness {
public:
  /// Thrown by a read that passes `limit`, or that nests too deeply.
  struct Exhausted {};

  Array defer(ScalarType type, Sizes shape,
              std::function<Scalar(Shape)> compute);

  /// A step is one run of an op's body, or one deferred element.
  void spend(int64_t count) {
    if ((steps += count) > limit)
      throw Exhausted{};
  }
  int64_t getSteps() const { return steps; }

  /// Frees the elements that have been computed so far.
  void forget();

  int64_t limit = INT64_MAX;

private:
  using Known = llvm::DenseMap<int64_t, Scalar>;

  int64_t steps = 0;
  int depth = 0;
  /// Those that hold anything, and how much they hold together.
  std::vector<std::shared_ptr<Known>> filled;
  int64_t knownCount = 0;
};

} // namespace tercet::reference

#endif // TERCET_REFERENCE_INTERPRETER_LAZINESS_H
