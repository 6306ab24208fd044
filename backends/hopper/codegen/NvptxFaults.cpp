// The numbers are those of llvm-project's pull requests that mend each fault.

#include "backends/hopper/codegen/NvptxFaults.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"

using namespace llvm;

namespace tercet::hopper {

/// Two bytes that were both taken out of words are compared without their signs
/// (151204). This hides where one came from.
static void guardSignedComparison(Instruction &instruction) {
  auto *comparison = dyn_cast<ICmpInst>(&instruction);
  auto *call = dyn_cast<IntrinsicInst>(&instruction);
  if (!(comparison && comparison->isSigned()) &&
      !(call && call->getIntrinsicID() == Intrinsic::scmp))
    return;
  Value *left = instruction.getOperand(0);
  if (!left->getType()->isIntegerTy(8) && !left->getType()->isIntegerTy(16))
    return;
  IRBuilder<> builder(&instruction);
  Type *half = builder.getInt16Ty();
  Value *copy = builder.CreateCall(
      InlineAsm::get(FunctionType::get(half, half, false), "mov.b16 $0, $1;",
                     "=h,h", /*hasSideEffects=*/false),
      builder.CreateSExt(left, half));
  instruction.setOperand(0, builder.CreateTrunc(copy, left->getType()));
}

/// A signed `i1` becomes a bf16 of 1, for -1 (188118).
static void replaceSignedBit(Instruction &instruction) {
  if (!isa<SIToFPInst>(instruction) ||
      !instruction.getOperand(0)->getType()->isIntegerTy(1))
    return;
  Type *type = instruction.getType();
  instruction.replaceAllUsesWith(IRBuilder<>(&instruction)
                                     .CreateSelect(instruction.getOperand(0),
                                                   ConstantFP::get(type, -1),
                                                   ConstantFP::getZero(type)));
  instruction.eraseFromParent();
}

/// Rounds once, since a sticky bit stands for all that is shifted out.
static Value *convertFromWide(IRBuilder<> &builder, Value *size, Type *type) {
  Type *word = builder.getInt64Ty();
  Value *high = builder.CreateTrunc(builder.CreateLShr(size, 64), word);
  Value *shift = builder.CreateSub(
      builder.getInt64(64),
      builder.CreateBinaryIntrinsic(Intrinsic::ctlz, high, builder.getFalse()));
  Value *wideShift = builder.CreateZExt(shift, size->getType());
  Value *kept = builder.CreateLShr(size, wideShift);
  Value *isInexact =
      builder.CreateICmpNE(builder.CreateShl(kept, wideShift), size);
  Value *top = builder.CreateOr(builder.CreateTrunc(kept, word),
                                builder.CreateZExt(isInexact, word));
  constexpr uint64_t kBias = 1023, kFractionBits = 52;
  Value *power = builder.CreateBitCast(
      builder.CreateShl(builder.CreateAdd(shift, builder.getInt64(kBias)),
                        kFractionBits),
      builder.getDoubleTy());
  return builder.CreateFMul(builder.CreateUIToFP(top, type),
                            builder.CreateFPCast(power, type));
}

/// Both halves are exact in f64.
static Value *convertToWide(IRBuilder<> &builder, Value *size) {
  Type *word = builder.getInt64Ty(), *wide = builder.getInt128Ty(),
       *real = builder.getDoubleTy();
  size = builder.CreateFPCast(size, real);
  Value *high = builder.CreateFPToUI(
      builder.CreateFMul(size, ConstantFP::get(real, 0x1p-64)), word);
  Value *rest = builder.CreateFSub(
      size, builder.CreateFMul(builder.CreateUIToFP(high, real),
                               ConstantFP::get(real, 0x1p64)));
  return builder.CreateOr(
      builder.CreateShl(builder.CreateZExt(high, wide), 64),
      builder.CreateZExt(builder.CreateFPToUI(rest, word), wide));
}

/// A conversion between a float and an integer of more than 64 bits ends the
/// process, for want of a library to call.
static void expandWideConversion(Instruction &instruction) {
  if (!isa<SIToFPInst, UIToFPInst, FPToSIInst, FPToUIInst>(instruction))
    return;
  Value *source = instruction.getOperand(0);
  Type *type = instruction.getType();
  if (std::max(source->getType()->getScalarSizeInBits(),
               type->getScalarSizeInBits()) <= 64)
    return;
  IRBuilder<> builder(&instruction);
  Value *result = nullptr;
  if (type->isIntegerTy()) {
    Value *size = convertToWide(
        builder, builder.CreateUnaryIntrinsic(Intrinsic::fabs, source));
    Value *isNegative =
        builder.CreateFCmpOLT(source, ConstantFP::getZero(source->getType()));
    result = builder.CreateTrunc(
        builder.CreateSelect(isNegative, builder.CreateNeg(size), size), type);
  } else {
    bool isSigned = isa<SIToFPInst>(instruction);
    source = builder.CreateIntCast(source, builder.getInt128Ty(), isSigned);
    Value *isNegative =
        isSigned ? builder.CreateIsNeg(source) : builder.getFalse();
    Value *size = convertFromWide(
        builder,
        builder.CreateSelect(isNegative, builder.CreateNeg(source), source),
        type);
    result = builder.CreateSelect(isNegative, builder.CreateFNeg(size), size);
  }
  instruction.replaceAllUsesWith(result);
  instruction.eraseFromParent();
}

void avoidNvptxFaults(Module &module) {
  for (auto *avoid :
       {guardSignedComparison, replaceSignedBit, expandWideConversion})
    for (Function &function : module)
      for_each(make_early_inc_range(instructions(function)), avoid);
}

} // namespace tercet::hopper
