#ifndef TERCET_BACKENDS_HOPPER_CODEGEN_WGMMA_TILEVALUES_H
#define TERCET_BACKENDS_HOPPER_CODEGEN_WGMMA_TILEVALUES_H

#include "backends/hopper/codegen/ir/Dialect.h"
#include "backends/hopper/codegen/wgmma/Tiling.h"

namespace tercet::hopper {

/// Builds values of the contraction's body for a whole stage of one side, as
/// elementwise ops on tensors of one layout.
class TileValues {
public:
  TileValues(Builder &b, const Tiling &tiling, const gpu::Point &origin,
             int side, const Distribution &distribution);

  /// These give the tile of an input: from memory, as `ReadOp` has it, or from
  /// its elements in a thread's two rows.
  void read(mlir::OpOperand *input, Bits address, int64_t bits,
            const gpu::LinearMap &slots);
  void assemble(mlir::OpOperand *input, mlir::ValueRange ofRows);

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
  mlir::Value getArgument(mlir::OpOperand *input) const;

  Builder &b;
  const Tiling &tiling;
  gpu::Point origin;
  int side;
  LayoutAttr layout;
  mlir::Value stage;
  llvm::DenseMap<mlir::Value, mlir::Value> built;
};

} // namespace tercet::hopper

#endif // TERCET_BACKENDS_HOPPER_CODEGEN_WGMMA_TILEVALUES_H
