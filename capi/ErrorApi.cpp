#include "capi/Handles.h"
#include "runtime/error/Printable.h"

#include <algorithm>

struct TercetError {
  TercetErrorCode code;
  std::string message;
};

/// For when there is no memory to describe an error with.
static TercetError outOfMemory{TERCET_ERROR_EXHAUSTED, "out of memory"};

static TercetErrorCode toErrorCode(absl::StatusCode code) {
  switch (code) {
  case absl::StatusCode::kInvalidArgument:
    return TERCET_ERROR_INVALID_ARGUMENT;
  case absl::StatusCode::kNotFound:
    return TERCET_ERROR_NOT_FOUND;
  case absl::StatusCode::kDataLoss:
    return TERCET_ERROR_CORRUPT;
  case absl::StatusCode::kFailedPrecondition:
    return TERCET_ERROR_UNSUPPORTED;
  case absl::StatusCode::kResourceExhausted:
    return TERCET_ERROR_EXHAUSTED;
  case absl::StatusCode::kCancelled:
    return TERCET_ERROR_CANCELLED;
  default:
    return TERCET_ERROR_OTHER;
  }
}

static absl::Status runCatching(absl::FunctionRef<absl::Status()> body) {
  try {
    return body();
  } catch (const std::bad_alloc &) {
    throw;
  } catch (const std::exception &exception) {
    return absl::InternalError(exception.what());
  }
}

TercetError *
tercet::capi::guard(std::initializer_list<const void *> required,
                    absl::FunctionRef<absl::Status()> body) noexcept {
  try {
    absl::Status status =
        std::ranges::find(required, nullptr) == required.end()
            ? runCatching(body)
            : absl::InvalidArgumentError("a required argument is null");
    if (status.ok())
      return nullptr;
    return new TercetError{toErrorCode(status.code()),
                           printable(status.message())};
  } catch (const std::bad_alloc &) {
    return &outOfMemory;
  }
}

int32_t tercetGetApiVersion() { return TERCET_API_VERSION; }

TercetErrorCode tercetErrorGetCode(const TercetError *error) {
  return error->code;
}

const char *tercetErrorGetMessage(const TercetError *error) {
  return error->message.c_str();
}

void tercetErrorDestroy(TercetError *error) {
  if (error != &outOfMemory)
    delete error;
}
