#ifndef TERCET_RUNTIME_ERROR_FAILURE_H
#define TERCET_RUNTIME_ERROR_FAILURE_H

#include "runtime/abi/HostAbi.h"

#include "absl/status/status.h"

namespace tercet {

/// The error for a check that failed in compiled code.
absl::Status toStatus(const abi::Failure &failure);

/// `error`, said to have happened at `where`: text from the model, or null.
absl::Status locate(const absl::Status &error, const char *where);

} // namespace tercet

#endif // TERCET_RUNTIME_ERROR_FAILURE_H
