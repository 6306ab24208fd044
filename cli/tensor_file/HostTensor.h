#ifndef TERCET_CLI_TENSOR_FILE_HOSTTENSOR_H
#define TERCET_CLI_TENSOR_FILE_HOSTTENSOR_H

#include "runtime/os/Mapping.h"
#include "runtime/tensor/Tensor.h"

#include <vector>

namespace tercet::cli {

/// A tensor from a file, and the memory that it borrows: the file's own pages
/// if they have the right layout. Writing to them does not change the file.
struct HostTensor {
  os::Mapping file;
  std::vector<char> converted;
  Tensor tensor;
};

} // namespace tercet::cli

#endif // TERCET_CLI_TENSOR_FILE_HOSTTENSOR_H
