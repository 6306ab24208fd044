// Every exchange is one group of NCCL's sends and receives, on the streams that
// also run the kernels. NCCL only moves bytes, so sums keep their order.

#include "backends/hopper/driver/NcclNetwork.h"

#include "backends/hopper/sim/Nccl.h"
#include "runtime/error/Printable.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

#include <algorithm>
#include <cstdlib>
#include <dlfcn.h>

namespace tercet::hopper {
namespace {

#define TERCET_NCCL_FUNCTIONS(X)                                               \
  X(abort, ncclCommAbort)                                                      \
  X(describeError, ncclGetErrorString)                                         \
  X(endGroup, ncclGroupEnd)                                                    \
  X(getLastError, ncclGetLastError)                                            \
  X(join, ncclCommInitRank)                                                    \
  X(makeName, ncclGetUniqueId)                                                 \
  X(receive, ncclRecv)                                                         \
  X(send, ncclSend)                                                            \
  X(startGroup, ncclGroupStart)

struct Nccl {
  /// The library then stays loaded.
  static absl::StatusOr<Nccl> open(const char *library) {
    void *handle = dlopen(library, RTLD_NOW | RTLD_LOCAL);
    if (!handle)
      return absl::NotFoundError(printable(dlerror()));
    Nccl nccl;
#define TERCET_FIND(member, symbol)                                            \
  nccl.member = reinterpret_cast<decltype(&(symbol))>(dlsym(handle, #symbol)); \
  if (!nccl.member)                                                            \
    return absl::FailedPreconditionError(                                      \
        absl::StrCat(quote(library), " lacks " #symbol));
    TERCET_NCCL_FUNCTIONS(TERCET_FIND)
    return nccl;
  }

  absl::Status check(ncclResult_t result) const {
    if (result == ncclSuccess)
      return absl::OkStatus();
    return absl::InternalError(
        absl::StrCat("NCCL failed: ", printable(describeError(result)), ": ",
                     printable(getLastError(nullptr)),
                     "; set TERCET_NCCL to nothing to do without it"));
  }

  /// Sessions share streams, so all groups of the process need one order.
  absl::Status group(const Gpu &any,
                     absl::FunctionRef<absl::Status()> body) const {
    static auto *ordering = new std::mutex;
    std::scoped_lock lock(*ordering);
    logDriverCall("ncclGroupEnd");
    // NCCL changes the current context, which must not be the caller's.
    return any.enter([&]() -> absl::Status {
      ABSL_RETURN_IF_ERROR(check(startGroup()));
      absl::Status status = body();
      status.Update(check(endGroup()));
      return status;
    });
  }

// NOLINTNEXTLINE(bugprone-macro-parentheses): a declarator.
#define TERCET_DECLARE(member, symbol) decltype(&(symbol)) member = nullptr;
  TERCET_NCCL_FUNCTIONS(TERCET_DECLARE)
};

class NcclNetwork final : public Network {
public:
  /// A GPU of another process is null.
  NcclNetwork(const Nccl &nccl, std::vector<Gpu *> gpus)
      : nccl(nccl), gpus(std::move(gpus)), communicators(this->gpus.size()),
        own(**std::ranges::find_if(this->gpus, std::identity())) {}
  /// No call leaves anything queued, and this way waits for no other process.
  ~NcclNetwork() override { abort(); }

  absl::Status connect(const ncclUniqueId &name) {
    // Within a process, NCCL may have one GPU write into another's buffer.
    for (Gpu *gpu : gpus)
      for (const Gpu *peer : gpus)
        if (gpu && peer)
          ABSL_RETURN_IF_ERROR(gpu->reach(*peer));
    return nccl.group(own, [&]() -> absl::Status {
      auto count = static_cast<int>(gpus.size());
      for (int i = 0; i < count; ++i)
        if (gpus[i])
          ABSL_RETURN_IF_ERROR(gpus[i]->enter([&] {
            return nccl.check(nccl.join(&communicators[i], count, name, i));
          }));
      return absl::OkStatus();
    });
  }

  absl::Status exchange(std::span<const Message> messages) override {
    if (isAborted)
      return absl::FailedPreconditionError("NCCL has been stopped");
    return nccl.group(own, [&]() -> absl::Status {
      for (auto [source, target, from, to, size] : messages) {
        if (from)
          ABSL_RETURN_IF_ERROR(nccl.check(
              nccl.send(from, size, ncclUint8, static_cast<int>(target),
                        communicators[source], gpus[source]->stream)));
        if (to)
          ABSL_RETURN_IF_ERROR(nccl.check(
              nccl.receive(to, size, ncclUint8, static_cast<int>(source),
                           communicators[target], gpus[target]->stream)));
      }
      return absl::OkStatus();
    });
  }

  /// Nobody is left to tell of a failure.
  void abort() override {
    if (std::exchange(isAborted, true))
      return;
    nccl.group(own,
               [&] {
                 for (ncclComm_t communicator : communicators)
                   if (communicator)
                     nccl.abort(communicator);
                 return absl::OkStatus();
               })
        .IgnoreError();
  }

private:
  Nccl nccl;
  std::vector<Gpu *> gpus;
  std::vector<ncclComm_t> communicators;
  const Gpu &own;
  bool isAborted = false;
};

class NcclEndpoint final : public Endpoint {
public:
  NcclEndpoint(const Nccl &nccl, Gpu &gpu, const CUuuid &uuid)
      : nccl(nccl), gpu(gpu) {
    for (char byte : uuid.bytes)
      absl::StrAppend(&address, absl::Hex(byte, absl::kZeroPad2));
  }

  std::string getAddress() const override { return address; }

  absl::StatusOr<std::string> nameNetwork() const override {
    ncclUniqueId name{};
    ABSL_RETURN_IF_ERROR(nccl.check(nccl.makeName(&name)));
    return std::string(name.internal, sizeof(name.internal));
  }

  absl::StatusOr<std::unique_ptr<Network>>
  connect(const std::string &name,
          std::span<Endpoint *const> members) const override {
    std::vector<Gpu *> gpus;
    for (Endpoint *member : members)
      gpus.push_back(member ? &static_cast<NcclEndpoint *>(member)->gpu
                            : nullptr);
    ncclUniqueId id{};
    name.copy(id.internal, sizeof(id.internal));
    auto network = std::make_unique<NcclNetwork>(nccl, std::move(gpus));
    ABSL_RETURN_IF_ERROR(network->connect(id));
    return network;
  }

private:
  Nccl nccl;
  Gpu &gpu;
  std::string address;
};

} // namespace

absl::StatusOr<std::shared_ptr<Endpoint>>
openNcclEndpoint(Gpu &gpu, const char *usualLibrary) {
  const char *named = std::getenv("TERCET_NCCL");
  if (named && *named == '\0')
    return nullptr;
  // NVIDIA's library knows nothing of the simulator's GPUs.
  bool isNamed = named && !gpu.cuda.abandonLaunchesIf;
  absl::StatusOr<Nccl> nccl = Nccl::open(isNamed ? named : usualLibrary);
  if (!nccl.ok() && !isNamed)
    return nullptr;
  ABSL_RETURN_IF_ERROR(nccl.status()).SetPrepend() << "TERCET_NCCL: ";
  CUuuid uuid{};
  ABSL_RETURN_IF_ERROR(gpu.cuda.getDeviceUuid(&uuid, gpu.device));
  return std::make_shared<NcclEndpoint>(*nccl, gpu, uuid);
}

} // namespace tercet::hopper
