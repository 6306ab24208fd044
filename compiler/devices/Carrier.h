#ifndef TERCET_COMPILER_DEVICES_CARRIER_H
#define TERCET_COMPILER_DEVICES_CARRIER_H

#include "compiler/devices/Shards.h"

namespace tercet {

/// Has a loop or a branch pass on a tensor that is in pieces as one value for
/// each shard, so that those stay on their devices.
class Carrier {
public:
  /// Shards all ops of a block but its terminator.
  using Visit = llvm::function_ref<void(mlir::Block &)>;

  /// It adds to `replaced` the ops that stand in for whole tensors.
  Carrier(Pieces &pieces, bool keepsPieces, Visit visit,
          llvm::SmallVectorImpl<mlir::Operation *> &replaced)
      : pieces(pieces), b(pieces.b), keepsPieces(keepsPieces), visit(visit),
        replaced(replaced) {}

  /// `op` is an `scf.for`, an `scf.while` or an `scf.if`. It may be erased.
  void run(mlir::Operation *op);

private:
  /// How each of some values is passed on. They are the last of their lists.
  using Plan = llvm::SmallVector<std::optional<Sharding>, 0>;

  Plan choose(mlir::Operation *op, mlir::ValueRange first,
              mlir::ValueRange second, bool isSecondSharded);
  void send(mlir::Operation *sender, const Plan &plan);
  void receive(mlir::Block &block, const Plan &plan);
  void receiveResults(mlir::Operation *op, const Plan &plan);

  Pieces &pieces;
  Builder &b;
  bool keepsPieces;
  Visit visit;
  llvm::SmallVectorImpl<mlir::Operation *> &replaced;
};

} // namespace tercet

#endif // TERCET_COMPILER_DEVICES_CARRIER_H
