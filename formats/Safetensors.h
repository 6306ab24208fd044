#ifndef TERCET_FORMATS_SAFETENSORS_H
#define TERCET_FORMATS_SAFETENSORS_H

#include "formats/HostTensor.h"
#include "formats/StoredTensor.h"

#include <string>
#include <string_view>

namespace tercet::formats {

/// Fills in `host` with its file's only tensor, or else the one called `name`.
absl::Status parseSafetensors(HostTensor &host, std::string_view name);

/// All tensors of a file of weights. They point into `file`.
absl::StatusOr<StoredTensors> listSafetensors(std::span<const char> file);

/// What precedes the elements, in a file that holds just this tensor. `data`
/// is its buffer, and is pointed into `storage` if the file needs other bytes.
std::string makeSafetensorsHeader(const Tensor &tensor, std::string_view name,
                                  std::span<const char> &data,
                                  std::vector<char> &storage);

} // namespace tercet::formats

#endif // TERCET_FORMATS_SAFETENSORS_H
