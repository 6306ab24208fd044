#include "runtime/error/Failure.h"

#include "runtime/error/Printable.h"

#include "absl/strings/str_cat.h"

namespace tercet {

absl::Status toStatus(const abi::Failure &failure) {
  if (!failure.format)
    return absl::InternalError("compiled code failed and gave no reason");
  std::string message;
  std::string_view rest = failure.format;
  for (int64_t value : failure.values) {
    size_t hole = rest.find("{}");
    if (hole == std::string_view::npos)
      break;
    absl::StrAppend(&message, rest.substr(0, hole), value);
    rest.remove_prefix(hole + 2);
  }
  message += rest;
  return locate(absl::InvalidArgumentError(printable(message)), failure.where);
}

absl::Status locate(const absl::Status &error, const char *where) {
  if (!where || !*where)
    return error;
  return {error.code(), absl::StrCat(printable(where), ": ", error.message())};
}

absl::Status miscompiled(std::string_view what) {
  return absl::InternalError(absl::StrCat("the artifact's host program ", what,
                                          "; this is a fault in Tercet"));
}

const absl::Status kOutOfMemory = absl::ResourceExhaustedError("out of memory");

} // namespace tercet
