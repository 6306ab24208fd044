#ifndef TERCET_COMPILER_CODEGEN_NATIVE_STRINGS_H
#define TERCET_COMPILER_CODEGEN_NATIVE_STRINGS_H

#include "compiler/ir/Index.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "llvm/ADT/StringMap.h"

namespace tercet {

/// The C strings of one module, as globals whose names start with `prefix`.
class Strings {
public:
  explicit Strings(llvm::StringRef prefix) : prefix(prefix) {}

  mlir::Value getAddress(Builder &b, const std::string &text) {
    auto [entry, isNew] = names.try_emplace(
        text, prefix.str() + "." + std::to_string(names.size()));
    if (isNew)
      return mlir::LLVM::createGlobalString(b.getLoc(), b, entry->second,
                                            text + '\0',
                                            mlir::LLVM::Linkage::Private);
    return b.create<mlir::LLVM::AddressOfOp>(
        b.getType<mlir::LLVM::LLVMPointerType>(), entry->second);
  }

private:
  llvm::StringRef prefix;
  llvm::StringMap<std::string> names;
};

} // namespace tercet

#endif // TERCET_COMPILER_CODEGEN_NATIVE_STRINGS_H
