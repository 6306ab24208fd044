#include "compiler/codegen/Passes.h"
#include "compiler/ir/Index.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace tercet {
#define GEN_PASS_DEF_GUARDDIVISION
#include "compiler/codegen/Passes.h.inc"

namespace {

/// Divides by one where the division would trap, and corrects the dividend.
void guard(Operation *op, bool isSigned) {
  Value dividend = op->getOperand(0);
  Value divisor = op->getOperand(1);
  if (getConstantIntValue(divisor) > 0)
    return;
  Builder b(op->getLoc(), op);
  auto constant = [&](int64_t value) -> Value {
    Type type = divisor.getType();
    unsigned width = type.isIndex() ? 64 : type.getIntOrFloatBitWidth();
    return b.create<arith::ConstantOp>(
        b.getIntegerAttr(type, APInt(64, value).sextOrTrunc(width)));
  };
  auto divisorIs = [&](int64_t value) -> Value {
    return b.create<arith::CmpIOp>(arith::CmpIPredicate::eq, divisor,
                                   constant(value));
  };
  Value zero = constant(0);
  Value traps = divisorIs(0);
  dividend = b.create<arith::SelectOp>(traps, zero, dividend);
  if (isSigned) {
    Value negates = divisorIs(-1);
    dividend = b.create<arith::SelectOp>(
        negates, b.create<arith::SubIOp>(zero, dividend), dividend);
    traps = either(b, traps, negates);
  }
  op->setOperands(
      {dividend, b.create<arith::SelectOp>(traps, constant(1), divisor)});
}

struct GuardDivision : impl::GuardDivisionBase<GuardDivision> {
  void runOnOperation() override {
    getOperation().walk([](Operation *op) {
      if (isa<arith::DivSIOp, arith::RemSIOp, arith::CeilDivSIOp,
              arith::FloorDivSIOp>(op))
        guard(op, /*isSigned=*/true);
      else if (isa<arith::DivUIOp, arith::RemUIOp, arith::CeilDivUIOp>(op))
        guard(op, /*isSigned=*/false);
    });
  }
};

} // namespace
} // namespace tercet
