#include "compiler/codegen/Passes.h"
#include "compiler/ir/Index.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tercet {
#define GEN_PASS_DEF_LOWERTILES
#include "compiler/codegen/Passes.h.inc"

namespace {

SmallVector<int64_t> pick(ArrayRef<int64_t> values, ArrayRef<int64_t> dims) {
  return llvm::map_to_vector(dims, [&](int64_t dim) { return values[dim]; });
}

Value unroll(TileOp op) {
  Builder b(op.getLoc(), op);
  SmallVector<int64_t> native = op.getDescriptor().getNativeShape();
  SmallVector<SmallVector<int64_t>> dims = op.getOperandDims();
  Value result = op.getAccumulator();
  for (SmallVector<int64_t> offsets :
       StaticTileOffsetRange(op.getShape(), native)) {
    auto slice = [&](Value operand, ArrayRef<int64_t> indexed) {
      return b.createOrFold<vector::ExtractStridedSliceOp>(
          operand, pick(offsets, indexed), pick(native, indexed),
          SmallVector<int64_t>(indexed.size(), 1));
    };
    Values inputs;
    for (auto [position, input] : llvm::enumerate(op.getInputs()))
      inputs.push_back(b.createOrFold<vector::TransposeOp>(
          slice(input, dims[position]),
          invertPermutationVector(op.getInputPerm(position))));
    Value sum = op.getDescriptor().emit(b, b.getLoc(), inputs,
                                        slice(result, dims.back()));
    result = b.createOrFold<vector::InsertStridedSliceOp>(
        sum, result, pick(offsets, dims.back()),
        SmallVector<int64_t>(dims.back().size(), 1));
  }
  return result;
}

struct LowerTiles : impl::LowerTilesBase<LowerTiles> {
  void runOnOperation() override {
    IRRewriter rewriter(&getContext());
    getOperation().walk([&](TileOp op) { rewriter.replaceOp(op, unroll(op)); });
  }
};

} // namespace
} // namespace tercet
