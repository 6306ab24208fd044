#include "compiler/codegen/IndexChecks.h"
#include "compiler/codegen/KernelInterface.h"
#include "compiler/codegen/native/Passes.h"
#include "compiler/codegen/native/Strings.h"
#include "compiler/codegen/native/Words.h"
#include "compiler/ir/Program.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"

using namespace mlir;

namespace tercet {
#define GEN_PASS_DEF_LOWERCHECKS
#include "compiler/codegen/native/Passes.h.inc"

namespace {

void lower(RequireOp op, Strings &strings) {
  auto function = op->getParentOfType<func::FuncOp>();
  Block *before = op->getBlock();
  Block *after = before->splitBlock(op);

  Builder b(op.getLoc(), op.getContext());
  Block *failed = b.createBlock(&function.getBody(), function.getBody().end());
  if (!op.getMessage().empty()) {
    Values words = {strings.getAddress(b, describeLocation(op.getLoc())),
                    strings.getAddress(b, op.getMessage().str())};
    for (Value value : op.getValues())
      words.push_back(toWord(b, value));
    storeWords(b, function.getArguments().back(), words);
  }
  b.create<func::ReturnOp>(
      Value(b.create<arith::ConstantOp>(b.getBoolAttr(false))));

  b.setInsertionPointToEnd(before);
  b.create<cf::CondBranchOp>(op.getCondition(), after, failed);
  op.erase();
}

struct LowerChecks : impl::LowerChecksBase<LowerChecks> {
  void runOnOperation() override {
    getOperation().walk(expandIndexCheck);
    SmallVector<RequireOp> checks;
    getOperation().walk([&](RequireOp op) { checks.push_back(op); });
    Strings strings("check");
    // From the end, each split moves only the ops since the previous check.
    for (RequireOp op : llvm::reverse(checks))
      lower(op, strings);
  }
};

} // namespace
} // namespace tercet
