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

void avoidNvptxFaults(Module &module) {
  for (Function &function : module)
    for (Instruction &instruction :
         make_early_inc_range(instructions(function))) {
      guardSignedComparison(instruction);
      replaceSignedBit(instruction);
    }
}

} // namespace tercet::hopper
