#ifndef TERCET_CLI_JSON_H
#define TERCET_CLI_JSON_H

#include "cli/process/Console.h"

#include <nlohmann/json.hpp>

namespace tercet::cli {

using Json = nlohmann::ordered_json;

/// Prints ASCII only, whatever bytes the names in a model have.
inline absl::Status printJson(const Json &value) {
  return print(value.dump(2, ' ', /*ensure_ascii=*/true,
                          Json::error_handler_t::replace) +
               "\n");
}

} // namespace tercet::cli

#endif // TERCET_CLI_JSON_H
