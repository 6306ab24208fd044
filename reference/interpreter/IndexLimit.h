#ifndef TERCET_REFERENCE_INTERPRETER_INDEXLIMIT_H
#define TERCET_REFERENCE_INTERPRETER_INDEXLIMIT_H

#include "reference/interpreter/Array.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <optional>

namespace tercet::reference {

/// See Model::guessIndexLimit.
std::optional<int64_t> guessIndexLimit(mlir::func::FuncOp entry,
                                       size_t position,
                                       std::span<const Sizes> shapes);

} // namespace tercet::reference

#endif // TERCET_REFERENCE_INTERPRETER_INDEXLIMIT_H
