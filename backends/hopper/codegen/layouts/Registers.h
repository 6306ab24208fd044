#ifndef TERCET_BACKENDS_HOPPER_CODEGEN_LAYOUTS_REGISTERS_H
#define TERCET_BACKENDS_HOPPER_CODEGEN_LAYOUTS_REGISTERS_H

#include "backends/hopper/codegen/Ptx.h"
#include "backends/hopper/codegen/ir/Dialect.h"
#include "compiler/ir/ValueSet.h"

namespace tercet::hopper {

/// Where in a register an element is. For several, each lies an equal part of
/// the register above the one before.
struct Field {
  Bits word;
  int64_t bit;
};

/// Builds what one thread holds of tiles, each piece when it is first asked
/// for. The builder must not move backward between calls.
class Registers {
public:
  explicit Registers(Builder &b) : b(b) {}

  mlir::Value getElement(mlir::Value tile, int64_t place);
  /// An `i32` that is full of the elements from `first`.
  mlir::Value getWord(mlir::Value tile, int64_t first);

  Builder &b;

private:
  using Key = std::tuple<mlir::Value, int64_t, mlir::Type, unsigned>;

  /// The bits of a place on which the element there depends.
  int64_t getVaryingBits(mlir::Value tile);
  /// Calls `build` unless it has been, outside any loop that `tile` is outside.
  mlir::Value remember(Key key, llvm::function_ref<mlir::Value()> build);

  Field read(ReadOp op, int64_t place);
  Field gather(ReadOp op, int64_t first, int64_t count);

  /// The elements from `first` as `type`, which must hold them exactly. For
  /// `i8` they need only be integers, and wrap.
  Bits getPacked(Number number, int64_t first, mlir::Type type);
  /// Null if that takes work on each element.
  mlir::Value tryPacked(Number number, int64_t first, mlir::Type type);
  mlir::Value tryArithmetic(mlir::Operation *op, int64_t first,
                            mlir::Type type);
  mlir::Value packEach(Number number, int64_t first, mlir::Type type);

  ValueSets sets;
  llvm::DenseMap<mlir::Value, int64_t> varyingBits;
  llvm::DenseMap<Key, mlir::Value> built;
  llvm::DenseMap<std::pair<mlir::Operation *, int64_t>, Values> loaded;
};

} // namespace tercet::hopper

#endif // TERCET_BACKENDS_HOPPER_CODEGEN_LAYOUTS_REGISTERS_H
