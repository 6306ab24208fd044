#ifndef TERCET_REFERENCE_INTERPRETER_ARRAY_H
#define TERCET_REFERENCE_INTERPRETER_ARRAY_H

#include "reference/interpreter/scalar/Scalar.h"
#include "runtime/tensor/Tensor.h"

#include "absl/functional/function_ref.h"

#include <memory>
#include <vector>

namespace tercet::reference {

using Sizes = std::vector<int64_t>;

/// A tensor of scalars. Copies share their elements until one is written.
class Array {
public:
  Array() = default;
  /// With unspecified elements. Refuses a negative size or an overflow.
  Array(ScalarType type, Sizes shape);
  /// Refers to elements that lie as in a buffer, at any alignment.
  static Array borrow(ScalarType type, Sizes shape, const void *bytes);
  static Array borrow(const Tensor &tensor);

  ScalarType getType() const { return type; }
  const Sizes &getShape() const { return shape; }
  int64_t getCount() const { return count; }
  /// Of an index that is in range.
  int64_t getOffset(Shape index) const;

  Scalar get(int64_t offset) const;
  void set(int64_t offset, const Scalar &value);

  /// `newShape` has as many elements.
  Array reshape(Sizes newShape) const;
  /// The values, in a tensor that borrows them from this.
  Tensor lend(const ElementType &elementType);

private:
  struct Storage;

  int getStorageBits() const;
  size_t countStorageBytes() const;
  void makeWritable();

  ScalarType type;
  Sizes shape;
  int64_t count = 0;
  /// Null while no element is specified.
  std::shared_ptr<Storage> storage;
};

ScalarType getScalarType(const ElementType &type);

/// In row-major order.
void forEachIndex(Shape shape, absl::FunctionRef<void(Shape)> visit);

/// Refuses `count` items of that size if the machine could not hold them.
void requireMemory(size_t count, size_t size);

} // namespace tercet::reference

#endif // TERCET_REFERENCE_INTERPRETER_ARRAY_H
