#include "backends/vulkan/codegen/lower/Passes.h"
#include "compiler/codegen/Alignment.h"
#include "compiler/ir/Index.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace tercet::vulkan {
#define GEN_PASS_DEF_FOLDALIGNEDBITS
#include "backends/vulkan/codegen/lower/Passes.h.inc"

namespace {

struct FoldAlignedBits : impl::FoldAlignedBitsBase<FoldAlignedBits> {
  void runOnOperation() override {
    AlignmentAnalysis analysis(getOperation());
    SmallVector<Operation *> zeros;
    getOperation().walk([&](Operation *op) {
      if (!isa<arith::AndIOp, arith::RemUIOp>(op))
        return;
      int64_t right = getConstantIntValue(op->getOperand(1)).value_or(0);
      int64_t multiple = analysis.getMultiple(op->getOperand(0));
      if (right > 0 &&
          (isa<arith::AndIOp>(op) ? right < multiple : multiple % right == 0))
        zeros.push_back(op);
    });
    for (Operation *op : zeros) {
      IRRewriter rewriter(op);
      rewriter.replaceOpWithNewOp<arith::ConstantOp>(
          op, rewriter.getZeroAttr(op->getResult(0).getType()));
    }
  }
};

} // namespace
} // namespace tercet::vulkan
