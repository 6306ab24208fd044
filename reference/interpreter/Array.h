#ifndef TERCET_REFERENCE_INTERPRETER_ARRAY_H
#define TERCET_REFERENCE_INTERPRETER_ARRAY_H

#include "reference/interpreter/scalar/Scalar.h"
#include "runtime/tensor/Tensor.h"

#include "absl/functional/function_ref.h"

#include <functional>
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
  /// `compute` gives the element at an offset, each time that it is read.
  static Array defer(ScalarType type, Sizes shape,
                     std::function<Scalar(int64_t)> compute);

  bool isBorrowed() const;
  bool isDeferred() const;
  /// Nothing has been written to it.
  bool isUnspecified() const { return !storage; }

  ScalarType getType() const { return type; }
  const Sizes &getShape() const { return shape; }
  int64_t getCount() const { return count; }
  /// Of an index that is in range.
  int64_t getOffset(Shape index) const;

  Scalar get(int64_t offset) const;
  void set(int64_t offset, const Scalar &value);

  /// `newShape` has as many elements.
  Array reshape(Sizes newShape) const;
  /// The values, as a buffer holds them.
  std::span<const char> getBytes();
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
/// That of an `ElementType`, taking integers to be signed.
std::string getName(ScalarType type);

/// The index that lies at an offset of a row-major array.
void unravel(int64_t offset, Shape shape, std::span<int64_t> index);

/// In row-major order.
void forEachIndex(Shape shape, absl::FunctionRef<void(Shape)> visit);

/// Refuses `count` items of that size if the machine could not hold them.
void requireMemory(size_t count, size_t size);

} // namespace tercet::reference

#endif // TERCET_REFERENCE_INTERPRETER_ARRAY_H
