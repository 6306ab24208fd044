#include "cli/compile/TuningFile.h"

#include "cli/commands/Json.h"
#include "runtime/os/AtomicFile.h"
#include "runtime/os/FileLedger.h"
#include "runtime/os/Mapping.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

#include <cmath>
#include <fstream>

namespace tercet::cli {

static constexpr char kFormat[] = "tercet-tuning-1";

absl::Status writeTuningFile(const std::string &path, std::string_view device,
                             std::span<const TunedKernel> kernels) {
  Json entries = Json::array();
  for (const TunedKernel &kernel : kernels)
    entries.push_back({{"key", kernel.key},
                       {"configuration", kernel.configuration},
                       {"name", kernel.name},
                       {"speedup", std::round(kernel.speedup * 100) / 100}});
  return os::AtomicFile::write(path, formatJson({{"format", kFormat},
                                                 {"device", device},
                                                 {"kernels", entries}}));
}

absl::Status readTuningFile(const std::string &path,
                            std::map<std::string, std::string> &tuning) {
  ABSL_RETURN_IF_ERROR(os::noteRead(path, "the tuning file"));
  ABSL_RETURN_IF_ERROR(os::openForReading(path).status());
  auto refuse = [&](std::string_view cause) {
    return absl::InvalidArgumentError(absl::StrCat(
        "'", path, "' is not a tuning file, which is JSON in UTF-8: ", cause));
  };
  try {
    Json file = Json::parse(std::ifstream(path));
    if (file.at("format") != kFormat)
      return refuse(absl::StrCat("its format is not ", kFormat));
    for (const Json &kernel : file.at("kernels"))
      tuning[kernel.at("key")] = kernel.at("configuration");
  } catch (const Json::exception &error) {
    return refuse(error.what());
  }
  return absl::OkStatus();
}

} // namespace tercet::cli
