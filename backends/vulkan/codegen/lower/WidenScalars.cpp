#include "backends/vulkan/codegen/lower/Passes.h"
#include "backends/vulkan/codegen/lower/Rebuilder.h"
#include "compiler/codegen/Bits.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace tercet::vulkan {
#define GEN_PASS_DEF_WIDENSCALARS
#include "backends/vulkan/codegen/lower/Passes.h.inc"

namespace {

/// What an op needs in the extra bits of an operand.
enum class Extra : uint8_t { Anything, Zeros, Sign };

unsigned getWidth(Type type) {
  return type.isIndex() ? 64 : type.getIntOrFloatBitWidth();
}

/// Of the integer in which arithmetic on `type` is done.
unsigned getRoom(Type type) {
  return llvm::PowerOf2Ceil(std::max(getWidth(type), 32U));
}

Extra getNeed(OpOperand &operand) {
  using namespace arith;
  Operation *op = operand.getOwner();
  if (isa<ShLIOp, ShRSIOp>(op) && operand.getOperandNumber() == 1)
    return Extra::Zeros;
  if (isa<AddIOp, BitcastOp, MulIOp, ShLIOp, SubIOp, TruncIOp>(op))
    return Extra::Anything;
  if (auto comparison = dyn_cast<CmpIOp>(op))
    return llvm::is_contained({CmpIPredicate::slt, CmpIPredicate::sle,
                               CmpIPredicate::sgt, CmpIPredicate::sge},
                              comparison.getPredicate())
               ? Extra::Sign
               : Extra::Zeros;
  return isa<DivSIOp, ExtSIOp, IndexCastOp, MaxSIOp, MinSIOp, ShRSIOp,
             SIToFPOp>(op)
             ? Extra::Sign
             : Extra::Zeros;
}

class Widener final : public Rebuilder {
public:
  using Rebuilder::Rebuilder;

private:
  static bool isKept(Type type) {
    return !type.isIntOrIndexOrFloat() || type.isF32() || type.isF64();
  }

  SmallVector<Type> convert(Type type) override {
    return {isKept(type) || type.isInteger(1)
                ? type
                : b.getIntegerType(getRoom(type))};
  }

  Value extend(Value old, Extra need) {
    if (isKept(old.getType()))
      return get(old)[0];
    unsigned room = getRoom(old.getType());
    unsigned spare = room - getWidth(old.getType());
    Bits bits(b, get(old)[0]);
    if (old.getType().isInteger(1))
      return bits.resize(room, need == Extra::Sign);
    if (spare == 0 || need == Extra::Anything)
      return bits;
    return need == Extra::Sign ? (bits << spare).shiftRightSigned(spare)
                               : bits & ((-bits.getConstant(1)) >> spare);
  }

  Value rebuildConstant(arith::ConstantOp op) {
    Type type = convert(op.getType())[0];
    if (type == op.getType())
      return b.clone(*op)->getResult(0);
    auto real = dyn_cast<FloatAttr>(op.getValue());
    APInt bits = real ? real.getValue().bitcastToAPInt()
                      : cast<IntegerAttr>(op.getValue()).getValue();
    return b.create<arith::ConstantOp>(
        b.getIntegerAttr(type, bits.zext(getRoom(type))));
  }

  std::optional<Values> rebuild(Operation *op) override {
    using namespace arith;
    if (!isa<ArithDialect>(op->getDialect()) ||
        isa<AndIOp, OrIOp, SelectOp, XOrIOp>(op))
      return std::nullopt;
    if (auto constant = dyn_cast<ConstantOp>(op))
      return Values{rebuildConstant(constant)};
    Values operands;
    for (OpOperand &operand : op->getOpOperands())
      operands.push_back(extend(operand.get(), getNeed(operand)));

    Type type = op->getResult(0).getType();
    if (isKept(type) || isa<CmpIOp, CmpFOp>(op))
      return buildLike(op, operands, type);
    unsigned room = getRoom(type);
    Bits result =
        isa<BitcastOp, ExtSIOp, ExtUIOp, IndexCastOp, IndexCastUIOp, TruncIOp>(
            op)
            ? Bits(b, operands[0])
                  .resize(room, getNeed(op->getOpOperand(0)) == Extra::Sign)
            : Bits(b, buildLike(op, operands, b.getIntegerType(room))[0]);
    return Values{type.isInteger(1) ? (result & 1).equals(1) : result};
  }
};

/// A loop compares its bounds, so they cannot have unspecified bits.
void widenCounter(scf::ForOp loop) {
  Value counter = loop.getInductionVar();
  Type type = counter.getType();
  if (getRoom(type) == getWidth(type))
    return;
  Builder b(loop.getLoc(), loop);
  for (OpOperand &bound : loop->getOpOperands().take_front(3))
    bound.set(Bits(b, bound.get()).resize(getRoom(type), /*isSigned=*/true));
  counter.setType(loop.getStep().getType());
  b.setInsertionPointToStart(loop.getBody());
  auto narrow = b.create<arith::TruncIOp>(type, counter);
  counter.replaceAllUsesExcept(narrow, narrow);
}

struct WidenScalars : impl::WidenScalarsBase<WidenScalars> {
  void runOnOperation() override {
    getOperation().walk(widenCounter);
    if (failed(Widener(getOperation()).run()))
      signalPassFailure();
  }
};

} // namespace
} // namespace tercet::vulkan
