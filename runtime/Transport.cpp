#include "runtime/Transport.h"

#include "absl/status/status_macros.h"

namespace tercet {
namespace {

class LocalTransport final : public Transport {
  absl::Status move(const End &from, const End &to,
                    const End &executor) override {
    if (from.device.sharesHostMemory())
      return to.device.upload(from.memory.address, to.memory);
    if (to.device.sharesHostMemory())
      return from.device.download(from.memory, to.memory.address);
    if (std::optional<absl::Status> status = executor.device.copyBetweenPeers(
            from.device, from.memory, to.device, to.memory.address))
      return *status;
    // NOLINTNEXTLINE(modernize-avoid-c-arrays): a vector would be zeroed first.
    auto staging = std::make_unique_for_overwrite<char[]>(from.memory.size);
    ABSL_RETURN_IF_ERROR(from.device.download(from.memory, staging.get()));
    return to.device.upload(staging.get(), to.memory);
  }
};

} // namespace

std::shared_ptr<Transport> createLocalTransport() {
  return std::make_shared<LocalTransport>();
}

} // namespace tercet
