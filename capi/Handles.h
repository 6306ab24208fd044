// What stands behind the C API's opaque types.

#ifndef TERCET_CAPI_HANDLES_H
#define TERCET_CAPI_HANDLES_H

#include "runtime/Session.h"
#include "tercet/tercet.h"

#include "absl/functional/function_ref.h"
#include "absl/status/status_macros.h"

struct TercetProgram {
  std::shared_ptr<const tercet::Program> program;
};

struct TercetSession {
  std::unique_ptr<tercet::Session> session;
};

namespace tercet::capi {

/// A TercetTensor is a Tensor under another name, so that an array of handles
/// can be passed on as it is.
inline Tensor *unwrap(TercetTensor *tensor) {
  return reinterpret_cast<Tensor *>(tensor);
}
inline const Tensor *unwrap(const TercetTensor *tensor) {
  return reinterpret_cast<const Tensor *>(tensor);
}

inline TercetElementType wrap(const ElementType &type) {
  return static_cast<TercetElementType>(&type - kElementTypes + 1);
}
/// Null if there is no such type.
inline const ElementType *unwrap(TercetElementType type) {
  return type >= 1 && type <= std::ssize(kElementTypes)
             ? &kElementTypes[type - 1]
             : nullptr;
}

/// Runs the body of a function that can fail, after refusing null pointers
/// among `required`. No exception leaves it.
TercetError *guard(std::initializer_list<const void *> required,
                   absl::FunctionRef<absl::Status()> body) noexcept;

/// `guard` for a function whose body makes `*result`.
template <typename Handle, typename Body>
TercetError *create(Handle **result,
                    std::initializer_list<const void *> required, Body body) {
  if (!result)
    return guard({result}, [] { return absl::OkStatus(); });
  *result = nullptr;
  return guard(required, [&]() -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(*result, absl::StatusOr<Handle *>(body()));
    return absl::OkStatus();
  });
}

} // namespace tercet::capi

#endif // TERCET_CAPI_HANDLES_H
