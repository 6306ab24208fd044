#include "compiler/codegen/KernelInterface.h"
#include "compiler/codegen/Passes.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace tercet {
#define GEN_PASS_DEF_STATEALIGNMENT
#include "compiler/codegen/Passes.h.inc"

namespace {

struct StateAlignment : impl::StateAlignmentBase<StateAlignment> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (function.isExternal())
      return;
    auto b = Builder::atBlockBegin(function.getLoc(), &function.front());
    for (BlockArgument buffer : function.getArguments())
      if (auto bytes = function.getArgAttrOfType<IntegerAttr>(
              buffer.getArgNumber(), kAlignmentAttr)) {
        auto aligned = b.create<memref::AssumeAlignmentOp>(
            buffer, static_cast<uint32_t>(bytes.getInt()));
        buffer.replaceAllUsesExcept(aligned, aligned);
      }
  }
};

} // namespace
} // namespace tercet
