#ifndef TERCET_FORMATS_HOSTTENSOR_H
#define TERCET_FORMATS_HOSTTENSOR_H

#include "runtime/os/Mapping.h"
#include "runtime/tensor/Tensor.h"

#include <vector>

namespace tercet::formats {

/// A tensor from a file, and the memory that it borrows: the file's own pages
/// if they have the right layout. Writing to them does not change the file.
struct HostTensor {
  os::Mapping file;
  std::vector<char> converted;
  Tensor tensor;
};

} // namespace tercet::formats

#endif // TERCET_FORMATS_HOSTTENSOR_H
