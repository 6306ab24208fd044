#ifndef TERCET_CLI_TENSOR_FILE_NPY_H
#define TERCET_CLI_TENSOR_FILE_NPY_H

#include "cli/tensor_file/HostTensor.h"

#include <string>

namespace tercet::cli {

/// Fills in `host` from its file: format version 1, 2 or 3, in either byte
/// order, in C or Fortran order.
absl::Status parseNpy(HostTensor &host);

/// What precedes the elements. NumPy must have the tensor's type.
std::string makeNpyHeader(const Tensor &tensor);

} // namespace tercet::cli

#endif // TERCET_CLI_TENSOR_FILE_NPY_H
