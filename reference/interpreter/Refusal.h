#ifndef TERCET_REFERENCE_INTERPRETER_REFUSAL_H
#define TERCET_REFERENCE_INTERPRETER_REFUSAL_H

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

#include <string>

namespace tercet::reference {

/// Thrown to end an evaluation with an error. `Model` catches it.
struct Refusal {
  std::string message;
  /// Whether the message names its op yet.
  bool isLocated = false;
  absl::StatusCode code = absl::StatusCode::kInvalidArgument;
};

template <typename... Parts>
[[noreturn]] void refuse(const Parts &...parts) {
  throw Refusal{absl::StrCat(parts...)};
}

inline void requireSize(const std::string &what, int64_t expected,
                        int64_t actual) {
  if (expected != actual)
    refuse(what, " should be ", expected, ", but is ", actual);
}

} // namespace tercet::reference

#endif // TERCET_REFERENCE_INTERPRETER_REFUSAL_H
