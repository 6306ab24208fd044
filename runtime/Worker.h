// The side of every rank but 0. Leader.h has the other.

#ifndef TERCET_RUNTIME_WORKER_H
#define TERCET_RUNTIME_WORKER_H

#include "runtime/Program.h"
#include "runtime/device/DeviceList.h"

namespace tercet {

/// Joins the MPI job, if any of `devices` has a rank. From then on, the other
/// ranks learn if this one exits. Gives its rank, or else 0.
absl::StatusOr<int> joinRanks(std::span<const DeviceId> devices);

/// Gives false at once, unless the devices have ranks and this process is not
/// rank 0. It then does as rank 0 asks until that exits, and gives true.
///
/// Rank 0's first artifact must be `program`, unless that is null. Any other is
/// read from the path that rank 0 has for it.
absl::StatusOr<bool> serveRankZero(std::shared_ptr<const Program> program,
                                   std::span<const DeviceId> devices,
                                   std::span<const Driver *const> drivers);

} // namespace tercet

#endif // TERCET_RUNTIME_WORKER_H
