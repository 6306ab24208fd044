#ifndef TERCET_COMPILER_DUMP_H
#define TERCET_COMPILER_DUMP_H

#include "compiler/Options.h"

#include "mlir/IR/Operation.h"

namespace tercet {

/// Writes the file `name` of the dump directory, if there is one.
mlir::LogicalResult dump(mlir::Location loc, const CompileOptions &options,
                         const llvm::Twine &name,
                         llvm::function_ref<void(llvm::raw_ostream &)> print);

/// Likewise writes `op`, without its weights, as `name`.mlir.
mlir::LogicalResult dump(mlir::Operation *op, const CompileOptions &options,
                         const llvm::Twine &name);

} // namespace tercet

#endif // TERCET_COMPILER_DUMP_H
