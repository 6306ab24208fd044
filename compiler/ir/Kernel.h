// A kernel is a private function that `tercet.dispatch` calls. It holds
// normalised generics, in one of these forms:
//
//  - One op, and perhaps an elementwise epilogue that alone uses its result and
//    reads it through the identity map.
//  - The same, written into the kernel's tied argument by
//  `tensor.insert_slice`.
//  - One elementwise op that cannot fail, whose result is the updates of a
//    `tercet.scatter` into the kernel's tied argument.
//  - Rows: any number of ops whose first `kRowRankAttr` loops are parallel and
//    lead the indices of everything that the ops pass to each other.
//  - A chain, such as attention: a contraction, rows and a second contraction,
//    in that order. Either contraction sums in f32, may have an epilogue, and
//    reads no weight. Each part passes the next one tensor, whose last
//    dimension is a row. The rows along the dimension before that all meet the
//    same other factor.
//  - One irregular op, whose initial values are the kernel's tied arguments.

#ifndef TERCET_COMPILER_IR_KERNEL_H
#define TERCET_COMPILER_IR_KERNEL_H

#include "llvm/ADT/StringRef.h"

namespace tercet {

inline constexpr llvm::StringLiteral kRowRankAttr = "tercet.row_rank";

/// On a chain, which has `kRowRankAttr` too.
inline constexpr llvm::StringLiteral kChainAttr = "tercet.chain";

/// On a kernel that must fail before it writes, or not at all. It is launched
/// twice, with one more word after its operands: 1 to check and 0 to write.
inline constexpr llvm::StringLiteral kChecksFirstAttr = "tercet.checks_first";

/// On an argument: every call passes a constant, so a back end may ask for it
/// in a layout of its own.
inline constexpr llvm::StringLiteral kWeightAttr = "tercet.weight";

} // namespace tercet

#endif // TERCET_COMPILER_IR_KERNEL_H
