#include "compiler/codegen/LongSums.h"
#include "compiler/codegen/native/Passes.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace tercet {
#define GEN_PASS_DEF_KEEPLOOPSROLLED
#include "compiler/codegen/native/Passes.h.inc"

namespace {

struct KeepLoopsRolled : impl::KeepLoopsRolledBase<KeepLoopsRolled> {
  void runOnOperation() override {
    MLIRContext *context = &getContext();
    auto never = LLVM::LoopUnrollAttr::get(
        context, /*disable=*/BoolAttr::get(context, true), {}, {}, {}, {}, {},
        {});
    auto annotation =
        LLVM::LoopAnnotationAttr::get(context, {}, {}, {}, /*unroll=*/never, {},
                                      {}, {}, {}, {}, {}, {}, {}, {}, {}, {});
    getOperation().walk([&](scf::ForOp loop) {
      if (loop->removeAttr(kChunkLoopAttr))
        loop->setAttr("loop_annotation", annotation);
    });
  }
};

} // namespace
} // namespace tercet
