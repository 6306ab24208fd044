#ifndef TERCET_CONFORMANCE_REFERENCE_INDEXLIMIT_H
#define TERCET_CONFORMANCE_REFERENCE_INDEXLIMIT_H

#include "conformance/reference/Array.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <optional>

namespace tercet::reference {

/// See Model::guessIndexLimit.
std::optional<int64_t> guessIndexLimit(mlir::func::FuncOp entry,
                                       size_t position,
                                       std::span<const Sizes> shapes);

} // namespace tercet::reference

#endif // TERCET_CONFORMANCE_REFERENCE_INDEXLIMIT_H
