#ifndef TERCET_CLI_COMMANDS_JSON_H
#define TERCET_CLI_COMMANDS_JSON_H

#include "cli/process/Console.h"

#include <nlohmann/json.hpp>

namespace tercet::cli {

using Json = nlohmann::ordered_json;

/// ASCII only, whatever bytes the names in a model have.
inline std::string formatJson(const Json &value) {
  return value.dump(2, ' ', /*ensure_ascii=*/true,
                    Json::error_handler_t::replace) +
         "\n";
}

inline absl::Status printJson(const Json &value) {
  return print(formatJson(value));
}

} // namespace tercet::cli

#endif // TERCET_CLI_COMMANDS_JSON_H
