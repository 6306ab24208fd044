#ifndef TERCET_BACKENDS_HOPPER_CODEGEN_WGMMA_TILEVALUES_H
#define TERCET_BACKENDS_HOPPER_CODEGEN_WGMMA_TILEVALUES_H

#include "backends/hopper/codegen/ir/Dialect.h"
#include "backends/hopper/codegen/wgmma/Ring.h"

namespace tercet::hopper {

/// Builds values of the contraction's body for a whole stage of one side, as
/// elementwise ops on tensors of one layout.
class TileValues {
public:
  TileValues(Builder &b, const Tiling &tiling, const Ring &ring,
             const gpu::Point &origin, int side,
             const Distribution &distribution);

  /// Builds the parts of `value` that are the same in every stage.
  void prepare(mlir::Value value);
  /// A copy that can also read the stage at `address`.
  TileValues enterStage(Bits address) const;
  mlir::Value get(mlir::Value value);

  mlir::RankedTensorType getType(mlir::Type element) const;
  /// The element whose index differs by `line` and `k` from the thread's first.
  mlir::Value extract(mlir::Value tile, int64_t line, int64_t k) const;

private:
  const Feed *findFeed(mlir::OpOperand *input) const;
  mlir::Value read(mlir::OpOperand *input, mlir::Type element);

  Builder &b;
  const Tiling &tiling;
  const Ring &ring;
  gpu::Point origin;
  int side;
  LayoutAttr layout;
  mlir::Value stage;
  llvm::DenseMap<mlir::Value, mlir::Value> built;
};

} // namespace tercet::hopper

#endif // TERCET_BACKENDS_HOPPER_CODEGEN_WGMMA_TILEVALUES_H
