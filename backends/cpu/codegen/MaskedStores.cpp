#include "backends/cpu/codegen/MaskedStores.h"

#include "compiler/ir/Index.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tercet::cpu {

void avoidMaskedStores(ModuleOp module) {
  module.walk([](vector::MaskedStoreOp op) {
    Builder b(op.getLoc(), op);
    auto storeAll = [&] {
      b.create<vector::StoreOp>(op.getValueToStore(), op.getBase(),
                                op.getIndices());
      return Values();
    };
    auto storeSome = [&] {
      b.clone(*op);
      return Values();
    };
    branch(
        b,
        b.create<vector::ReductionOp>(vector::CombiningKind::AND, op.getMask()),
        {}, storeAll, storeSome);
    op.erase();
  });
}

} // namespace tercet::cpu
