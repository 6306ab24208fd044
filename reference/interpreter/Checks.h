#ifndef TERCET_REFERENCE_INTERPRETER_CHECKS_H
#define TERCET_REFERENCE_INTERPRETER_CHECKS_H

#include "reference/interpreter/Interpreter.h"

namespace tercet::reference {

/// The index, or a failed scalar if it is outside [0, size). With `wraps`, the
/// size is first added to a negative one.
Scalar checkIndex(Interpreter &in, mlir::Operation *op, const Scalar &index,
                  int64_t size, bool wraps);

/// `format` with each `{}` replaced by the next of `values`.
std::string fillIn(std::string_view format, const Sizes &values);

} // namespace tercet::reference

#endif // TERCET_REFERENCE_INTERPRETER_CHECKS_H
