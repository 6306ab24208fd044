#ifndef TERCET_RUNTIME_ERROR_FAILURE_H
#define TERCET_RUNTIME_ERROR_FAILURE_H

#include "runtime/abi/HostAbi.h"

#include "absl/status/status.h"

namespace tercet {

/// The error for a check that failed in compiled code. `blamed` is its launch's
/// list of nodes (`abi::kBlameMark`), or null.
absl::Status toStatus(const abi::Failure &failure,
                      const char *blamed = nullptr);

/// `error`, said to have happened at `where`: text from the model, or null.
absl::Status locate(const absl::Status &error, const char *where);

/// For a host program that breaks the rules of its table.
absl::Status miscompiled(std::string_view what);

/// Made ahead, since making a status takes memory.
extern const absl::Status kOutOfMemory;

} // namespace tercet

#endif // TERCET_RUNTIME_ERROR_FAILURE_H
