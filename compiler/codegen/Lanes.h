// Runs scalar code for several consecutive points of one loop at once.

#ifndef TERCET_COMPILER_CODEGEN_LANES_H
#define TERCET_COMPILER_CODEGEN_LANES_H

#include "compiler/ir/Index.h"

namespace tercet {

/// What one scalar value is in each lane:
///  - uniform: the same scalar `value` in all;
///  - linear: the index `value + lane * step`;
///  - varying: one element of the vector `value`.
/// Uniform work stays scalar and leaves the loop, and an address that is linear
/// with step 1 makes a plain vector access.
struct Lanes {
  Lanes() = default;
  Lanes(mlir::Value value, mlir::Value step = {}) : value(value), step(step) {}
  Lanes(const Index &index) : value(index) {}

  bool isVarying() const { return isa<mlir::VectorType>(value.getType()); }
  bool isUniform() const { return !step && !isVarying(); }
  bool isContiguous() const;

  mlir::Value value;
  mlir::Value step;
  /// Contiguous from a multiple of the number of lanes, so that all lie in one
  /// block of any size that this number divides.
  bool isAligned = false;
};

/// Where a tensor's elements are in a one-dimensional memref.
struct TensorView {
  static TensorView getDense(Builder &b, mlir::Value memref, mlir::Type element,
                             llvm::ArrayRef<Index> sizes);

  mlir::Value memref;
  mlir::Type element;
  Index offset;
  llvm::SmallVector<Index> sizes;
  llvm::SmallVector<Index> strides;
  /// Neighbouring dimensions may be indexed as one.
  bool isDense = true;
};

/// Builds ops on `width` lanes. Lanes that `mask` turns off touch no memory and
/// fail no check; at least one is on. With one lane, everything is uniform.
class LaneBuilder {
public:
  LaneBuilder(Builder &b, int64_t width, mlir::Value mask = {})
      : b(b), width(width), mask(mask) {}

  /// `first`, `first + 1` and so on.
  Lanes count(Index first, bool isAligned = false) const;
  /// A vector, unless there is one lane.
  mlir::Value widen(Lanes lanes) const;
  /// A mask of `count` lanes, or of all. The count is less than 2^31.
  mlir::Value takeFirst(Index count) const;
  /// The active lanes in which `condition` holds.
  mlir::Value restrict(Lanes condition) const;
  mlir::Value any(mlir::Value lanes) const;

  /// Does what the elementwise `op` does, to other operands.
  llvm::SmallVector<Lanes> apply(mlir::Operation *op,
                                 llvm::ArrayRef<Lanes> operands) const;
  Lanes evaluate(mlir::AffineExpr expr, llvm::ArrayRef<Lanes> point) const;

  Lanes getAddress(const TensorView &view, llvm::ArrayRef<Lanes> indices) const;
  Lanes getAddress(const TensorView &view, mlir::AffineMap map,
                   llvm::ArrayRef<Lanes> point) const;
  /// Lanes that are off read zero.
  Lanes load(const TensorView &view, Lanes address) const;
  void store(const TensorView &view, Lanes address, Lanes value) const;

  /// Does what `tercet.check_index` does.
  Lanes checkIndex(Lanes index, Lanes size, bool wrap) const;

  Builder &b;
  const int64_t width;
  const mlir::Value mask;

private:
  template <typename Op>
  Lanes combine(Lanes left, Lanes right) const;
  Lanes divide(Lanes dividend, mlir::AffineBinaryOpExpr expr) const;
  mlir::Value getMask() const;
};

/// Covers [begin, end) with vectors of `width * unroll` lanes, then the rest
/// with ones of `width`, masked if need be. `end - begin` is `extent`, or
/// differs from it by a multiple of the wider size.
struct VectorLoop {
  using Body = llvm::function_ref<Values(const LaneBuilder &, Lanes index,
                                         mlir::ValueRange carried)>;

  bool hasWidePart() const;
  bool hasRest() const { return !extent.isMultipleOf(width * unroll); }
  Values emitWidePart(Builder &b, mlir::ValueRange carried, Body body) const;
  Values emitRest(Builder &b, mlir::ValueRange carried, Body body) const;
  void emit(Builder &b,
            llvm::function_ref<void(const LaneBuilder &, Lanes)> body) const;

  Index begin;
  Index end;
  Index extent;
  int64_t width;
  int64_t unroll;
  /// `begin` is a multiple of the wider size.
  bool isAligned = false;
};

} // namespace tercet

#endif // TERCET_COMPILER_CODEGEN_LANES_H
