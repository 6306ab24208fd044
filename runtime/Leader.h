#ifndef TERCET_RUNTIME_LEADER_H
#define TERCET_RUNTIME_LEADER_H

#include "runtime/Session.h"
#include "runtime/ranks/RemoteDevice.h"

namespace tercet {

/// Rank 0's side of a session that spans ranks. It has each other rank open the
/// session and join every call, and it names the tensors that stay there.
class Leader {
public:
  static absl::StatusOr<std::unique_ptr<Session>>
  open(std::shared_ptr<const Program> program,
       std::span<const DeviceId> devices, const DeviceOptions &options,
       std::shared_ptr<Transport> transport);

  Leader(Session &session, std::shared_ptr<ranks::Lease> lease)
      : session(session), lease(std::move(lease)) {}

  /// As `Session::call`, which has checked the arguments. Calls take turns.
  absl::Status call(std::span<Tensor *const> inputs,
                    std::span<Tensor *const> outputs, Profile *profile,
                    Trace *trace);

private:
  /// Puts the input where the ranks need it. Gives a copy, if it had to make
  /// one, and otherwise no value.
  absl::StatusOr<Tensor> distribute(size_t position, const Tensor &input,
                                    ranks::message::InputT &described);
  absl::Status gatherEvents(std::chrono::steady_clock::time_point start,
                            Profile *profile, Trace *trace);
  /// Has the rank of the first device do so.
  absl::StatusOr<std::string> nameNetwork();

  Session &session;
  std::shared_ptr<ranks::Lease> lease;
  /// Whether the ranks are in the session's network, if it uses one.
  bool isConnected = false;
};

} // namespace tercet

#endif // TERCET_RUNTIME_LEADER_H
