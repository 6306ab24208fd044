#ifndef TERCET_COMPILER_DEVICES_CHOOSECUTS_H
#define TERCET_COMPILER_DEVICES_CHOOSECUTS_H

#include "compiler/devices/Pieces.h"

namespace tercet {

/// Decides how each generic and scatter is divided. Ops are given in order.
class CutChooser {
public:
  /// With more than one of `devices`, it divides ops that nothing asks it to.
  CutChooser(Pieces &pieces, int64_t devices, bool propagates)
      : pieces(pieces), b(pieces.b), devices(devices), propagates(propagates) {}

  /// Whether `tensor` is a weight, or is computed from nothing else.
  bool isWeight(mlir::Value tensor) const;
  void noteWeight(mlir::Value tensor) { derivedWeights.insert(tensor); }

  /// What positions in `Cuts` stand for: a generic's loops and then the
  /// dimensions of a gather's source, or those of a scatter's destination.
  Box getDomain(mlir::Operation *op);

  /// It has no devices if the op stays whole, and no axes if that is on one.
  Cuts choose(mlir::Operation *op);

private:
  /// The cuts of operands, each carried over to the op where that can be done.
  llvm::SmallVector<Cuts, 0> findOperandCuts(mlir::Operation *op);
  Cuts followGrid(mlir::Operation *op, const Box &domain);
  llvm::SmallVector<unsigned> findWeightLoops(mlir::linalg::GenericOp op);
  Cuts spread(mlir::linalg::GenericOp op, llvm::ArrayRef<unsigned> loops,
              const Box &domain);

  Pieces &pieces;
  Builder &b;
  int64_t devices;
  bool propagates;
  llvm::DenseSet<mlir::Value> derivedWeights;
};

} // namespace tercet

#endif // TERCET_COMPILER_DEVICES_CHOOSECUTS_H
