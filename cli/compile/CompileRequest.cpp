#include "cli/compile/CompileRequest.h"

#include "absl/strings/escaping.h"

#include <nlohmann/json.hpp>

namespace tercet {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CompileOptions, targets, profiles, donations,
                                   freeDimensions, quantize, activations,
                                   cacheType, disabled, checkAlignment,
                                   allowTf32, allowFp8Sums, allowFlashRounding,
                                   allowBf16, invariantRows, tuning, variation,
                                   keysPath, devices, split, transfer,
                                   dumpDirectory)
} // namespace tercet

namespace tercet::os {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FileLedger, read, written)
} // namespace tercet::os

namespace tercet::cli {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CompileRequest, modelPath, outputPath,
                                   options, ledger, listPath)

// MessagePack, since JSON text cannot hold a path that is not UTF-8.

std::string CompileRequest::encode() const {
  std::string bytes;
  nlohmann::json::to_msgpack(*this, bytes);
  return absl::Base64Escape(bytes);
}

CompileRequest CompileRequest::decode(const std::string &encoded) {
  std::string bytes;
  absl::Base64Unescape(encoded, &bytes);
  return nlohmann::json::from_msgpack(bytes);
}

std::string listReadFiles() {
  std::string list;
  for (const auto &[path, role] : os::getLedger().read)
    list += path + '\0';
  return list;
}

} // namespace tercet::cli
