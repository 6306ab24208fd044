#ifndef TERCET_REFERENCE_INTERPRETER_INDEXING_H
#define TERCET_REFERENCE_INTERPRETER_INDEXING_H

#include "reference/interpreter/Formula.h"

#include "mlir/IR/AffineMap.h"

namespace tercet::reference {

/// Which element of a linalg op's operand each point of the loops is at.
class Indexing {
public:
  /// Refuses an operand of a shape that does not suit the loops.
  Indexing(mlir::AffineMap map, const Sizes &shape, const Sizes &loops,
           unsigned operandNumber);

  int64_t getOffset(Shape point) const;

  /// If so, a step of a loop always moves the offset by its stride.
  bool isLinear() const { return irregulars.empty(); }
  int64_t getStride(size_t loop) const {
    return static_cast<int64_t>(strides[loop]);
  }

private:
  /// A dimension whose index is not linear, and is checked at each point.
  struct Irregular {
    Formula formula;
    int64_t size;
    uint64_t stride;
    std::string name;
  };

  // Unsigned, since an empty operand's may overflow.
  uint64_t start = 0;
  std::vector<uint64_t> strides;
  std::vector<Irregular> irregulars;
};

} // namespace tercet::reference

#endif // TERCET_REFERENCE_INTERPRETER_INDEXING_H
