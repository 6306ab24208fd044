#include "compiler/codegen/Alignment.h"
#include "compiler/codegen/Passes.h"
#include "compiler/ir/Index.h"
#include "compiler/ir/Ops.h"
#include "compiler/ir/Program.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace tercet {
#define GEN_PASS_DEF_CHECKALIGNMENT
#include "compiler/codegen/Passes.h.inc"

namespace {

/// Works the address out afresh, without the analysis.
void check(Operation *op, Value memref, ValueRange indices, int64_t alignment) {
  Builder b(op->getLoc(), op);
  auto layout = b.create<memref::ExtractStridedMetadataOp>(memref);
  Index element(b, Value(layout.getOffset()));
  for (auto [index, stride] : llvm::zip(indices, layout.getStrides()))
    element = element + Index(b, index) * stride;
  Index base(b,
             Value(b.create<memref::ExtractAlignedPointerAsIndexOp>(memref)));
  Index past =
      (base + element * getStorageBits(getElementTypeOrSelf(memref)) / 8) %
      alignment;
  b.create<RequireOp>(past.equals(0),
                      "an address that is stated to be aligned to {} bytes is "
                      "off by {}; this is a fault in Tercet",
                      ValueRange{Index(b, alignment), past});
}

struct CheckAlignment : impl::CheckAlignmentBase<CheckAlignment> {
  void runOnOperation() override {
    getOperation().walk([](Operation *op) {
      if (auto claim = dyn_cast<memref::AssumeAlignmentOp>(op))
        check(op, claim.getMemref(), {}, claim.getAlignment());
      else if (std::optional<VectorAccess> access = VectorAccess::match(op))
        if (auto bytes = op->getAttrOfType<IntegerAttr>(kAlignmentAttr))
          check(op, access->memref, access->indices, bytes.getInt());
    });
  }
};

} // namespace
} // namespace tercet
