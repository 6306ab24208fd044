#ifndef TERCET_COMPILER_IR_COLLECTIVES_H
#define TERCET_COMPILER_IR_COLLECTIVES_H

#include "mlir/IR/ImplicitLocOpBuilder.h"

namespace tercet {

/// Builds collectives of some devices, with the ops around `tercet.collective`
/// that cut, join and add its parts. Each takes a tensor of one type for each
/// device, and gives one for each.
class Collectives {
public:
  using Tensors = llvm::SmallVector<mlir::Value>;
  /// Builds the arithmetic on two scalars.
  using Combine = llvm::function_ref<mlir::Value(mlir::ImplicitLocOpBuilder &,
                                                 mlir::Value, mlir::Value)>;

  Collectives(mlir::ImplicitLocOpBuilder &b, llvm::ArrayRef<int64_t> devices)
      : b(b), devices(devices) {}

  /// Whether tensors of that type can take part in any. Parts are whole bytes.
  bool canMove(mlir::RankedTensorType type) const;
  /// Whether the devices can have equal parts of that dimension.
  bool canDivide(mlir::RankedTensorType type, unsigned axis) const;
  bool canAllReduce(mlir::RankedTensorType type) const;

  /// Each gets the shards joined along `axis`.
  Tensors allGather(mlir::ValueRange shards, unsigned axis);
  /// Each gets its part of that along `divided`.
  Tensors allToAll(mlir::ValueRange shards, unsigned axis, unsigned divided);
  /// Each gets the sum of the terms, which are added in order.
  Tensors allReduce(mlir::ValueRange terms, Combine combine);
  /// Each gets its part of that along `divided`.
  Tensors reduceScatter(mlir::ValueRange terms, unsigned divided,
                        Combine combine);

private:
  bool isFew() const;
  /// Applies `build` to each tensor, on its device.
  Tensors onEach(mlir::ValueRange tensors,
                 llvm::function_ref<mlir::Value(mlir::Value)> build);
  Tensors exchange(llvm::StringRef kind, mlir::ValueRange sources);
  Tensors stack(mlir::ValueRange tensors, unsigned axis);
  Tensors unstack(mlir::ValueRange stacks, unsigned axis);
  Tensors addUp(mlir::ValueRange stacks, Combine combine);

  mlir::ImplicitLocOpBuilder &b;
  llvm::ArrayRef<int64_t> devices;
};

} // namespace tercet

#endif // TERCET_COMPILER_IR_COLLECTIVES_H
