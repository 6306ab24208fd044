#ifndef TERCET_FORMATS_NPY_H
#define TERCET_FORMATS_NPY_H

#include "formats/HostTensor.h"

#include <string>

namespace tercet::formats {

/// Fills in `host` from its file: format version 1, 2 or 3, in either byte
/// order, in C or Fortran order.
absl::Status parseNpy(HostTensor &host);

/// What precedes the elements. NumPy must have the tensor's type.
std::string makeNpyHeader(const Tensor &tensor);

} // namespace tercet::formats

#endif // TERCET_FORMATS_NPY_H
