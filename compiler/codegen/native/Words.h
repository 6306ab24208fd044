// Everything that compiled code shares with the runtime is an array or a struct
// of 64-bit words.

#ifndef TERCET_COMPILER_CODEGEN_NATIVE_WORDS_H
#define TERCET_COMPILER_CODEGEN_NATIVE_WORDS_H

#include "compiler/ir/Index.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace tercet {

inline mlir::Value getWordAddress(Builder &b, mlir::Value base, size_t word) {
  return b.create<mlir::LLVM::GEPOp>(
      base.getType(), b.getI64Type(), base,
      llvm::ArrayRef<mlir::LLVM::GEPArg>(static_cast<int32_t>(word)));
}

inline mlir::Value loadWord(Builder &b, mlir::Type type, mlir::Value base,
                            size_t word) {
  return b.create<mlir::LLVM::LoadOp>(type, getWordAddress(b, base, word));
}

inline void storeWords(Builder &b, mlir::Value base, mlir::ValueRange words) {
  for (auto [position, word] : llvm::enumerate(words))
    b.create<mlir::LLVM::StoreOp>(word, getWordAddress(b, base, position));
}

} // namespace tercet

#endif // TERCET_COMPILER_CODEGEN_NATIVE_WORDS_H
