// Single instructions. An address in shared memory is an `i32`.

#ifndef TERCET_BACKENDS_HOPPER_CODEGEN_PTX_H
#define TERCET_BACKENDS_HOPPER_CODEGEN_PTX_H

#include "compiler/codegen/Bits.h"

namespace tercet::hopper {

/// Inline PTX, in which `$0` and so on are the results and then the operands.
/// It stays in order with every access to memory.
Values emitPtx(Builder &b, const llvm::Twine &text,
               mlir::ValueRange operands = {}, mlir::TypeRange results = {});
/// Likewise, where the results replace the first operands in their registers.
/// The numbers of those operands go unused.
Values emitUpdate(Builder &b, const llvm::Twine &text, mlir::ValueRange updated,
                  mlir::ValueRange operands = {});
/// An instruction that only computes an `i32`, from its operands in order and
/// then those that `rest` spells.
Bits compute(Builder &b, const llvm::Twine &opcode, mlir::ValueRange operands,
             const llvm::Twine &rest = "");
/// `{$first, ...}`, of `count` numbers.
std::string listOperands(size_t first, size_t count);

Bits toInt32(Builder &b, Index::Operand number);
Index toIndex(Builder &b, Bits number);
Bits getThreadId(Builder &b);
Bits getBlockId(Builder &b);
Bits exchangeWith(Builder &b, mlir::Value word, int64_t laneMask);
/// Lane 0's, which ptxas then knows that all lanes have.
Bits broadcastInWarp(Builder &b, mlir::Value word);

/// An `i1` that holds in one lane. ptxas then knows that there is only one.
mlir::Value electInWarp(Builder &b);

void synchronizeWarp(Builder &b);
void synchronizeCluster(Builder &b);

/// Of the first byte of a memref in a body: an `i32` in shared memory, and an
/// `i64` in global memory.
Bits getSharedAddress(Builder &b, mlir::Value memref);
Bits getGlobalAddress(Builder &b, mlir::Value memref);

/// A word for each 4 bytes, or one that is extended with zeros. In global
/// memory, they must be a weight's.
Values loadWords(Builder &b, Bits address, int64_t offset, int64_t bytes);
void storeShared(Builder &b, Bits address, mlir::ValueRange words,
                 int64_t bytes);

/// Arrives at an mbarrier, whose phase then also waits for so many bytes.
void arriveExpecting(Builder &b, Bits mbarrier, Bits bytes);
/// Has TMA bring a run of bytes from global memory, and count them there.
void copyInBulk(Builder &b, Bits to, Bits from, int64_t bytes, Bits mbarrier);
/// Returns once the mbarrier's phase of that parity is over.
void waitForPhase(Builder &b, Bits mbarrier, Bits parity);

} // namespace tercet::hopper

#endif // TERCET_BACKENDS_HOPPER_CODEGEN_PTX_H
