#include "compiler/codegen/Alignment.h"
#include "compiler/codegen/Passes.h"
#include "compiler/ir/Index.h"
#include "compiler/ir/Program.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace tercet {
#define GEN_PASS_DEF_STATEALIGNMENT
#include "compiler/codegen/Passes.h.inc"

namespace {

/// Every target takes an element to be aligned to its size.
bool isWorthStating(int64_t alignment, Value memref) {
  Type element = getElementTypeOrSelf(memref);
  return element.isIntOrIndexOrFloat() &&
         alignment > std::max<int64_t>(getStorageBits(element) / 8, 1);
}

struct StateAlignment : impl::StateAlignmentBase<StateAlignment> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (function.isExternal())
      return;
    AlignmentAnalysis analysis(function);
    Builder b(function.getLoc(), &getContext());
    Values memrefs(function.getArguments());
    function.walk([&](Operation *op) {
      if (isa<memref::ReinterpretCastOp, memref::SubViewOp, memref::ViewOp>(op))
        memrefs.push_back(op->getResult(0));
      if (std::optional<VectorAccess> access = VectorAccess::match(op))
        if (int64_t bytes =
                analysis.getAlignment(access->memref, access->indices);
            isWorthStating(bytes, access->memref))
          op->setAttr(kAlignmentAttr, b.getI64IntegerAttr(bytes));
    });
    for (Value memref : memrefs) {
      int64_t bytes = analysis.getMultiple(memref);
      if (!isa<MemRefType>(memref.getType()) || memref.use_empty() ||
          !isWorthStating(bytes, memref))
        continue;
      b.setInsertionPointAfterValue(memref);
      auto aligned = b.create<memref::AssumeAlignmentOp>(
          memref, static_cast<uint32_t>(bytes));
      memref.replaceAllUsesExcept(aligned, aligned);
    }
  }
};

} // namespace
} // namespace tercet
