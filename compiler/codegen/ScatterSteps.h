// What a scatter does for one index vector or one update, in any number of
// lanes. A back end puts loops around these.

#ifndef TERCET_COMPILER_CODEGEN_SCATTERSTEPS_H
#define TERCET_COMPILER_CODEGEN_SCATTERSTEPS_H

#include "compiler/codegen/KernelScope.h"
#include "compiler/ir/Ops.h"

namespace tercet {

/// A point has an index for each dimension of the updates. Offsets count
/// elements of the destination.
class ScatterSteps {
public:
  ScatterSteps(KernelScope &scope, ScatterOp op);

  /// What an index vector says.
  struct Start {
    Lanes offset;
    Lanes isInRange;
    /// The same for any two windows that overlap.
    Lanes key;
  };

  /// Whether keys tell any windows apart.
  bool hasKeys() const;
  /// Whether some start would be in range.
  mlir::Value canFit() const;

  Index countIndexVectors() const;
  /// The position of the index vector of `point` among all of them.
  Lanes findIndexVector(const LaneBuilder &lanes,
                        llvm::ArrayRef<Lanes> point) const;
  Start readStart(const LaneBuilder &lanes, Lanes indexVector) const;
  /// Fails the call unless the index vector is in range.
  void check(Index indexVector) const;

  Lanes computeUpdate(const LaneBuilder &lanes, llvm::ArrayRef<Lanes> point);
  /// Where the update at `point` goes, in a window that starts at `offset`.
  Lanes getAddress(const LaneBuilder &lanes, Lanes offset,
                   llvm::ArrayRef<Lanes> point) const;
  /// No two lanes may have the same address.
  void write(const LaneBuilder &lanes, Lanes address, Lanes update);

private:
  struct Component {
    Index size, extent, stride;
    /// A start is in range if it is below this.
    Index limit;
  };

  mlir::Value readIndex(const LaneBuilder &lanes, Lanes indexVector,
                        size_t component) const;
  /// Gives the start, and whether it is in range.
  std::pair<mlir::Value, mlir::Value> wrap(mlir::Value index,
                                           const Component &component) const;

  KernelScope &scope;
  Builder &b;
  mutable ScatterOp op;
  TensorView destination;
  TensorView indices;
  llvm::SmallVector<Component> components;
};

} // namespace tercet

#endif // TERCET_COMPILER_CODEGEN_SCATTERSTEPS_H
