#ifndef TERCET_REFERENCE_CHECK_HOSTCALL_H
#define TERCET_REFERENCE_CHECK_HOSTCALL_H

#include "reference/check/Inputs.h"
#include "runtime/Session.h"

namespace tercet::check {

/// A call on a device, with its outputs brought to the host.
struct HostCall {
  /// Works on copies of the inputs, since a donated one changes.
  HostCall(Session &session, std::span<Tensor *const> inputs,
           Profile *profile = nullptr, Trace *trace = nullptr);

  /// These borrow from `outputs`.
  std::vector<reference::Array> getArrays() const;
  Rating rate() const;

  const Signature &signature;
  absl::Status status;
  /// These borrow from `contents`.
  std::vector<Tensor> outputs;

private:
  absl::Status run(Session &session, std::span<Tensor *const> given,
                   Profile *profile, Trace *trace);

  std::vector<std::vector<char>> contents;
};

} // namespace tercet::check

#endif // TERCET_REFERENCE_CHECK_HOSTCALL_H
