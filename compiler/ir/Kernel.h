// A kernel is a private function that `tercet.dispatch` calls. Besides
// constants, empty tensors and the fills that its reductions start from, it
// holds one of:
//
//  - One op of KernelOps.td: a contraction, attention, rows or a reduction.
//  - One generic. If it writes some elements twice or never, its initial values
//    are the kernel's tied arguments.
//  - One elementwise generic, and a `tensor.insert_slice` or a `tercet.scatter`
//    that writes its result into the kernel's tied argument.
//
// A compound kernel, which only GPUs get, holds several parts, and reshapes
// between them. Each part has one of those forms. They are, in order:
//
//  - a prologue of small parts, whose results stay inside the kernel;
//  - contractions, of which none reads another but in its epilogue;
//  - a tail of small parts.

#ifndef TERCET_COMPILER_IR_KERNEL_H
#define TERCET_COMPILER_IR_KERNEL_H

#include "llvm/ADT/StringRef.h"

namespace tercet {

/// On a dispatch or a launch of a kernel that can fail: the node of the model
/// that each of its checks stands for there (`abi::kBlameMark`).
inline constexpr llvm::StringLiteral kBlamedAttr = "tercet.blamed";

/// On a kernel that must fail before it writes, or not at all. It is launched
/// twice, with one more word after its operands: 1 to check and 0 to write.
inline constexpr llvm::StringLiteral kChecksFirstAttr = "tercet.checks_first";

/// On a compound kernel.
inline constexpr llvm::StringLiteral kCompoundAttr = "tercet.compound";

/// On an argument: every call passes a constant, so a back end may ask for it
/// in a layout of its own.
inline constexpr llvm::StringLiteral kWeightAttr = "tercet.weight";

} // namespace tercet

#endif // TERCET_COMPILER_IR_KERNEL_H
