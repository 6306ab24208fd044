#include "backends/vulkan/codegen/lower/Passes.h"
#include "compiler/ir/Index.h"

#include "mlir/Dialect/SPIRV/IR/SPIRVOps.h"
#include "mlir/IR/Iterators.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tercet::vulkan {
#define GEN_PASS_DEF_COMPUTEINHALVES
#include "backends/vulkan/codegen/lower/Passes.h.inc"

namespace {

constexpr uint64_t kLowHalf = 0xffff, kHalfBits = 16;

/// The first operand of `word`'s op, if that is an `Op` of it and `constant`.
template <typename Op>
Value undo(Value word, uint64_t constant) {
  auto op = word.getDefiningOp<Op>();
  APInt found;
  return op && matchPattern(op->getOperand(1), m_ConstantInt(&found)) &&
                 found == constant
             ? op->getOperand(0)
             : Value();
}

/// A word with the same low half.
Value unmask(Value word) {
  Value whole = undo<spirv::BitwiseAndOp>(word, kLowHalf);
  return whole ? unmask(whole) : word;
}

/// The f16 that was put in the low half of `word`, if one was.
Value findLowHalf(Value word) {
  auto cast = unmask(word).getDefiningOp<spirv::BitcastOp>();
  auto pair =
      cast ? cast.getOperand().getDefiningOp<spirv::CompositeConstructOp>()
           : nullptr;
  return pair && pair->getOperand(0).getType().isF16() ? pair->getOperand(0)
                                                       : Value();
}

Value simplifyUnpacking(Builder &b, spirv::CompositeExtractOp op) {
  auto pair = op.getComposite().getDefiningOp<spirv::BitcastOp>();
  if (!pair || !op.getType().isF16() ||
      cast<IntegerAttr>(op.getIndices()[0]).getInt() != 0)
    return {};
  Value word = unmask(pair.getOperand());
  if (Value half = findLowHalf(word))
    return half;
  Value whole = undo<spirv::ShiftRightLogicalOp>(word, kHalfBits);
  return b.create<spirv::CompositeExtractOp>(
      b.create<spirv::BitcastOp>(pair.getType(), whole ? whole : word),
      whole ? 1 : 0);
}

/// Of `op`'s kind, and as exact.
Value buildLike(Builder &b, Operation *op, ValueRange operands) {
  return static_cast<OpBuilder &>(b)
      .create(b.getLoc(), op->getName().getIdentifier(), operands,
              operands.front().getType(), op->getAttrs())
      ->getResult(0);
}

bool isArithmetic(Operation *op) {
  return isa_and_present<spirv::FAddOp, spirv::FMulOp, spirv::FSubOp>(op);
}

/// The word whose half at `position` is `half`, if there is one.
Value findWord(Value half, int64_t position) {
  auto op = half.getDefiningOp<spirv::CompositeExtractOp>();
  auto pair =
      op ? op.getComposite().getDefiningOp<spirv::BitcastOp>() : nullptr;
  return pair && cast<IntegerAttr>(op.getIndices()[0]).getInt() == position
             ? pair.getOperand()
             : Value();
}

/// Computes both at once, as far back as they are computed alike.
Value buildPair(Builder &b, Value low, Value high, int depth = 0) {
  // Values that are used twice would otherwise be built exponentially often.
  constexpr int kDeepest = 4;
  Type type = VectorType::get(2, low.getType());
  if (Value word = findWord(low, 0); word && word == findWord(high, 1))
    return b.create<spirv::BitcastOp>(type, word);
  Operation *first = low.getDefiningOp(), *second = high.getDefiningOp();
  if (depth == kDeepest || !isArithmetic(first) || !isArithmetic(second) ||
      first->getName() != second->getName())
    return b.create<spirv::CompositeConstructOp>(type, Values{low, high});
  Values operands;
  for (auto [x, y] : llvm::zip(first->getOperands(), second->getOperands()))
    operands.push_back(buildPair(b, x, y, depth + 1));
  return buildLike(b, first, operands);
}

Value simplifyPacking(Builder &b, spirv::BitwiseOrOp op) {
  Value first = undo<spirv::BitwiseAndOp>(op.getOperand2(), kLowHalf);
  Value second = undo<spirv::ShiftLeftLogicalOp>(op.getOperand1(), kHalfBits);
  Value low = first ? findLowHalf(first) : Value();
  Value high = second ? findLowHalf(second) : Value();
  if (!low || !high)
    return {};
  return b.create<spirv::BitcastOp>(op.getType(), buildPair(b, low, high));
}

/// An f32 has over twice the bits, so rounding to it first changes nothing.
Value narrowArithmetic(Builder &b, spirv::FConvertOp rounding) {
  Operation *wide = rounding.getOperand().getDefiningOp();
  if (!rounding.getType().isF16() || !isArithmetic(wide))
    return {};
  Values halves;
  for (Value operand : wide->getOperands()) {
    auto extension = operand.getDefiningOp<spirv::FConvertOp>();
    if (!extension)
      return {};
    halves.push_back(extension.getOperand());
  }
  return buildLike(b, wide, halves);
}

struct ComputeInHalves : impl::ComputeInHalvesBase<ComputeInHalves> {
  void runOnOperation() override {
    getOperation().walk([](Operation *operation) {
      Builder b(operation->getLoc(), operation);
      using namespace spirv;
      if (Value simpler =
              TypeSwitch<Operation *, Value>(operation)
                  .Case([&](CompositeExtractOp op) {
                    return simplifyUnpacking(b, op);
                  })
                  .Case([&](BitwiseOrOp op) { return simplifyPacking(b, op); })
                  .Case([&](FConvertOp op) { return narrowArithmetic(b, op); })
                  .Default(Value()))
        IRRewriter(b).replaceOp(operation, simpler);
    });
    getOperation().walk<WalkOrder::PostOrder, ReverseIterator>(
        [](Operation *op) {
          if (op->getNumResults() == 1 && isOpTriviallyDead(op))
            op->erase();
        });
  }
};

} // namespace
} // namespace tercet::vulkan
