// The out-of-line functions of absl::Status that the runtime calls; BUILD.bazel
// says why they are here. The C API shows a status's code and message alone, so
// source locations and payloads are not kept.

#include "absl/status/status.h"
#include "absl/status/status_builder.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <system_error>

// NOLINTBEGIN(readability-*, performance-*): Abseil gives the declarations.
namespace absl {
ABSL_NAMESPACE_BEGIN

uintptr_t Status::MakeRep(uintptr_t inlined, string_view message,
                          SourceLocation) {
  StatusCode code = InlinedRepToCode(inlined);
  if (code == StatusCode::kOk || message.empty())
    return inlined;
  return PointerToRep(new status_internal::StatusRep(code, message, nullptr));
}

uintptr_t Status::AddSourceLocationImpl(uintptr_t rep, SourceLocation) {
  return rep;
}

/// Only a payload would hold a cord.
void Cord::DestroyCordSlow() { std::abort(); }

bool IsCancelled(const Status &status) {
  return status.code() == StatusCode::kCancelled;
}

bool IsResourceExhausted(const Status &status) {
  return status.code() == StatusCode::kResourceExhausted;
}

/// Tells apart only the codes that `TercetErrorCode` does.
static StatusCode classify(int error) {
  switch (error) {
  case E2BIG:
  case EDESTADDRREQ:
  case EDOM:
  case EFAULT:
  case EILSEQ:
  case EINVAL:
  case ENAMETOOLONG:
  case ENOPROTOOPT:
  case ENOTSOCK:
  case ENOTTY:
  case EPROTOTYPE:
  case ESPIPE:
    return StatusCode::kInvalidArgument;
  case ENODEV:
  case ENOENT:
  case ENOMEDIUM:
  case ENXIO:
  case ESRCH:
    return StatusCode::kNotFound;
  case EADDRINUSE:
  case EBADF:
  case EBADFD:
  case EBUSY:
  case ECHILD:
  case EISCONN:
  case EISDIR:
  case EISNAM:
  case ENOTBLK:
  case ENOTCONN:
  case ENOTDIR:
  case ENOTEMPTY:
  case EPIPE:
  case ESHUTDOWN:
  case ETXTBSY:
  case EUNATCH:
    return StatusCode::kFailedPrecondition;
  case EDQUOT:
  case EMFILE:
  case EMLINK:
  case ENFILE:
  case ENOBUFS:
  case ENOMEM:
  case ENOSPC:
  case EUSERS:
    return StatusCode::kResourceExhausted;
  case ECANCELED:
    return StatusCode::kCancelled;
  default:
    return StatusCode::kUnknown;
  }
}

Status ErrnoToStatus(int error, string_view message, SourceLocation) {
  return Status(classify(error),
                StrCat(message, ": ", std::generic_category().message(error)));
}

namespace status_internal {

void StatusRep::Unref() const {
  if (ref_.fetch_sub(1, std::memory_order_acq_rel) == 1)
    delete this;
}

StatusCode MapToLocalCode(int value) {
  return value >= 0 && value <= static_cast<int>(StatusCode::kUnauthenticated)
             ? static_cast<StatusCode>(value)
             : StatusCode::kUnknown;
}

template <int code>
Status MakeErrorImpl(string_view message, SourceLocation) {
  return Status(static_cast<StatusCode>(code), message);
}

#define INSTANTIATE(name)                                                      \
  template Status MakeErrorImpl<static_cast<int>(StatusCode::name)>(           \
      string_view, SourceLocation)
INSTANTIATE(kAborted);
INSTANTIATE(kCancelled);
INSTANTIATE(kDataLoss);
INSTANTIATE(kFailedPrecondition);
INSTANTIATE(kInternal);
INSTANTIATE(kInvalidArgument);
INSTANTIATE(kNotFound);
INSTANTIATE(kOutOfRange);
INSTANTIATE(kResourceExhausted);
INSTANTIATE(kUnavailable);
INSTANTIATE(kUnimplemented);

} // namespace status_internal

void internal_statusor::Helper::HandleInvalidStatusCtorArg(Status *status) {
  *status = InternalError("a StatusOr was given OK, and no value");
}

void internal_statusor::Helper::Crash(const Status &status) {
  std::fprintf(stderr, "tercet: a value was read despite this error: %s\n",
               std::string(status.message()).c_str());
  std::abort();
}

// ABSL_RETURN_IF_ERROR and ABSL_ASSIGN_OR_RETURN return a StatusBuilder.

StatusBuilder::Rep::Rep(Status &&given) : status(std::move(given)) {}
StatusBuilder::Rep::Rep(const Status &given) : status(given) {}
StatusBuilder::Rep::~Rep() = default;

void StatusBuilder::Rep::InitStream() { stream.emplace(stream_message); }

StatusBuilder::Rep *StatusBuilder::InitRepImpl(Status status) {
  return new Rep(std::move(status));
}

void StatusBuilder::Destroy(std::unique_ptr<Rep>) {}

/// `status`, with what was streamed into its builder.
static Status join(const Status &status, string_view added,
                   MessageJoinStyle style) {
  if (added.empty())
    return status;
  string_view message = status.message();
  if (style == MessageJoinStyle::kPrepend)
    return Status(status.code(), StrCat(added, message));
  bool isSeparated = style == MessageJoinStyle::kAnnotate && !message.empty();
  return Status(status.code(), StrCat(message, isSeparated ? "; " : "", added));
}

StatusBuilder::operator Status() const & {
  return rep_ ? join(rep_->status, rep_->stream_message,
                     rep_->message_join_style)
              : OkStatus();
}

Status
StatusBuilder::CreateStatusAndConditionallyLog(SourceLocation,
                                               std::unique_ptr<Rep> rep) {
  return rep ? join(rep->status, rep->stream_message, rep->message_join_style)
             : OkStatus();
}

ABSL_NAMESPACE_END
} // namespace absl
// NOLINTEND(readability-*, performance-*)
