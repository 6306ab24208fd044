#include "runtime/error/Failure.h"

#include "runtime/error/Printable.h"

#include "absl/strings/str_cat.h"

#include <charconv>
#include <cstring>

namespace tercet {

static const char *findBlamed(const char *where, const char *blamed) {
  size_t number = 0;
  if (!blamed || !where || *where != abi::kBlameMark ||
      std::from_chars(where + 1, where + std::strlen(where), number).ec !=
          std::errc())
    return where;
  for (; *blamed == abi::kBlameMark; blamed += std::strlen(blamed) + 1)
    if (number-- == 0)
      return blamed + 1;
  return where;
}

absl::Status toStatus(const abi::Failure &failure, const char *blamed) {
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
  return locate(absl::InvalidArgumentError(printable(message)),
                findBlamed(failure.where, blamed));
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
