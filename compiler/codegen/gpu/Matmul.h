#ifndef TERCET_COMPILER_CODEGEN_GPU_MATMUL_H
#define TERCET_COMPILER_CODEGEN_GPU_MATMUL_H

#include "compiler/codegen/gpu/Launcher.h"
#include "compiler/ir/Generics.h"

namespace tercet::gpu {

/// A contraction seen as `C[batch, i, j] += X[batch, i, k] * Y[batch, j, k]`,
/// where each index stands for any number of loops. A line of a side is one
/// value of its i or j. A convolution is the case in which a line and k
/// together pick an element of the image.
struct Matmul {
  using Factor = Contraction::Factor;

  /// `fusion` is a contraction.
  Matmul(Launcher &launcher, const Fusion &fusion);

  Index count(llvm::ArrayRef<unsigned> loops) const {
    return product(shape.b, pick(shape.sizes, loops));
  }
  /// The lines of a side.
  Index count(int side) const { return count(sides[side].ownLoops); }

  /// The loops that pick a matrix: the batch, and that of the groups.
  llvm::SmallVector<unsigned> listMatrixLoops() const;
  /// The point with only its batch loops set.
  Point getOrigin(Index matrix) const;
  /// For a grouped contraction: the matrix that a row chooses.
  Index getChoice(const Point &origin, Index line) const;
  Point moveTo(const Point &point, llvm::ArrayRef<unsigned> loops,
               Index flat) const {
    return gpu::moveTo(point, shape.sizes, loops, flat);
  }

  /// Tensor cores need both factors in memory.
  bool maySuitTensorCores() const;
  /// Whether one step of the last of `loops` is one element of `operand`.
  bool isContiguous(mlir::OpOperand *operand,
                    llvm::ArrayRef<unsigned> loops) const;
  /// Whether the scales of `factor` are the same within each `span` of k, and
  /// can apply to its sum.
  bool keepsScaleFor(const Factor &factor, int64_t span) const;
  /// The side whose lines lie next to each other in the result.
  int getContiguousSide() const;

  /// A value of the contraction's body, in every lane.
  mlir::Value evaluate(const LaneBuilder &lanes, mlir::Value value,
                       const Point &point) const;
  mlir::Value add(const LaneBuilder &lanes, mlir::Value x, mlir::Value y) const;
  /// Adds the initial values to `sums`.
  mlir::Value addStart(const LaneBuilder &lanes, const Point &point,
                       mlir::Value sums) const;
  /// Does that, and gives the epilogue's first result.
  mlir::Value getResult(const LaneBuilder &lanes, const Point &point,
                        mlir::Value sums) const;
  /// Likewise, but stores all its results.
  void finish(const LaneBuilder &lanes, const Point &point,
              mlir::Value sums) const;

  /// No loops are merged.
  StageShape shape;
  /// Own loops are in the order in which their factor is stored.
  std::array<Factor, 2> sides;
  llvm::SmallVector<unsigned> batch;
  /// Likewise, for a factor that is no weight.
  llvm::SmallVector<unsigned> k;
  /// The type of the sums.
  mlir::Type sum;
  mlir::Operation *addition = nullptr;
  /// If there are any, their matrices start as side 1, and the rows that choose
  /// among them have these loops.
  std::optional<Contraction::Groups> groups;
  llvm::SmallVector<unsigned> choosers;
};

} // namespace tercet::gpu

#endif // TERCET_COMPILER_CODEGEN_GPU_MATMUL_H
