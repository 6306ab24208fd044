#ifndef TERCET_PYTHON_NATIVE_ERRORS_H
#define TERCET_PYTHON_NATIVE_ERRORS_H

#include "runtime/error/Printable.h"

#include "absl/status/statusor.h"

#include <stdexcept>

namespace tercet::python {

/// Reaches Python as `tercet.Error`.
class Error : public std::runtime_error {
public:
  explicit Error(std::string_view message)
      : std::runtime_error(printable(message)) {}
};

inline void raiseUnlessOk(const absl::Status &status) {
  if (!status.ok())
    throw Error(status.message());
}

template <typename Result>
Result valueOrRaise(absl::StatusOr<Result> result) {
  raiseUnlessOk(result.status());
  return *std::move(result);
}

} // namespace tercet::python

#endif // TERCET_PYTHON_NATIVE_ERRORS_H
