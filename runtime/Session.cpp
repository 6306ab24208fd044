#include "runtime/Session.h"

#include "runtime/Call.h"
#include "runtime/Leader.h"
#include "runtime/os/FloatMode.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

#include <algorithm>

namespace tercet {

static absl::StatusOr<std::vector<std::shared_ptr<const Binding>>>
bindAll(const Program &program, std::span<const DeviceId> given,
        DeviceOptions options, const ranks::Job *job) {
  size_t count = program.artifact.contents.countDevices();
  if (given.size() != 1 && given.size() < count)
    return absl::InvalidArgumentError(absl::StrCat(
        "the program has ", count, " logical devices, but ", given.size(),
        " are given; list one for each, or just one for them all"));
  std::vector<DeviceId> devices(given.begin(), given.end());
  devices.resize(count, given.front());
  std::vector<std::shared_ptr<const Binding>> bindings;
  for (DeviceId id : devices) {
    if (job && id.rank.value_or(0) != job->getRank()) {
      ABSL_ASSIGN_OR_RETURN(
          std::shared_ptr<const Binding> remote,
          Binding::describeRemote(program, bindings.size(), id));
      bindings.push_back(std::move(remote));
      continue;
    }
    options.siblings =
        static_cast<int>(std::ranges::count_if(devices, [&](DeviceId other) {
          return other.driver == id.driver &&
                 (!job || job->sharesCpusWith(other.rank.value_or(0)));
        }));
    ABSL_ASSIGN_OR_RETURN(std::shared_ptr<const Binding> binding,
                          Binding::get(program, bindings.size(), id, options));
    bindings.push_back(std::move(binding));
  }
  return bindings;
}

absl::StatusOr<std::unique_ptr<Session>>
Session::create(std::shared_ptr<const Program> program,
                std::span<const DeviceId> devices, const DeviceOptions &options,
                std::shared_ptr<Transport> transport) {
  if (hasRanks(devices))
    return Leader::open(std::move(program), devices, options,
                        std::move(transport));
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<Session> session,
                        open(std::move(program), devices, options,
                             std::move(transport), nullptr));
  session->hasNetwork = canConnect(devices, session->listAddresses());
  if (session->hasNetwork) {
    ABSL_ASSIGN_OR_RETURN(std::string name,
                          session->findEndpoint()->nameNetwork());
    ABSL_RETURN_IF_ERROR(session->connect(name));
  }
  return session;
}

std::vector<std::string> Session::listAddresses() const {
  std::vector<std::string> addresses;
  addresses.reserve(bindings.size());
  for (const auto &binding : bindings)
    addresses.push_back(binding->endpoint ? binding->endpoint->getAddress()
                                          : "");
  return addresses;
}

bool Session::canConnect(std::span<const DeviceId> devices,
                         std::span<const std::string> addresses) {
  if (addresses.size() < 2 || devices.size() < addresses.size())
    return false;
  for (size_t i = 0; i < addresses.size(); ++i)
    if (addresses[i].empty() || devices[i].driver != devices.front().driver ||
        std::ranges::count(addresses, addresses[i]) > 1)
      return false;
  return true;
}

const Endpoint *Session::findEndpoint() const {
  for (const auto &binding : bindings)
    if (binding->endpoint)
      return binding->endpoint.get();
  return nullptr;
}

absl::Status Session::connect(const std::string &name) {
  std::vector<Endpoint *> members;
  members.reserve(bindings.size());
  for (const auto &binding : bindings)
    members.push_back(binding->endpoint.get());
  if (const Endpoint *own = findEndpoint()) {
    ABSL_ASSIGN_OR_RETURN(network, own->connect(name, members));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Session>>
Session::open(std::shared_ptr<const Program> program,
              std::span<const DeviceId> devices, const DeviceOptions &options,
              std::shared_ptr<Transport> transport, const ranks::Job *job) {
  // For the threads that devices start.
  os::DefaultFloatMode floatMode;
  ABSL_ASSIGN_OR_RETURN(std::vector<std::shared_ptr<const Binding>> bindings,
                        bindAll(*program, devices, options, job));
  ABSL_ASSIGN_OR_RETURN(
      os::SharedObject hostProgram,
      os::SharedObject::load(program->artifact.contents.hostProgram,
                             "host program"));
  ABSL_ASSIGN_OR_RETURN(
      abi::HostEntry entry,
      hostProgram.getFunction<abi::HostEntry>(abi::kHostEntryName));
  return std::unique_ptr<Session>(
      new Session(std::move(program), std::move(bindings), std::move(transport),
                  std::move(hostProgram), entry));
}

Session::Session(std::shared_ptr<const Program> program,
                 std::vector<std::shared_ptr<const Binding>> bindings,
                 std::shared_ptr<Transport> transport,
                 os::SharedObject hostProgram, abi::HostEntry entry)
    : program(std::move(program)), bindings(std::move(bindings)),
      transport(std::move(transport)), hostProgram(std::move(hostProgram)),
      entry(entry) {}

Session::~Session() {
  if (!fork.hasForked())
    return;
  // These would wait for threads that only the parent has.
  for (std::unique_ptr<abi::Call> &call : idleCalls)
    std::ignore = call.release();
  std::ignore = network.release();
}

absl::StatusOr<std::unique_ptr<abi::Call>> Session::takeIdleCall() {
  if (std::scoped_lock lock(mutex); !idleCalls.empty()) {
    std::unique_ptr<abi::Call> call = std::move(idleCalls.back());
    idleCalls.pop_back();
    return call;
  }
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<Executor> executor,
                        Executor::create(bindings, *transport));
  return std::make_unique<abi::Call>(*program, bindings, std::move(executor));
}

static absl::Status checkOutputs(std::span<Tensor *const> outputs,
                                 size_t expected) {
  if (outputs.size() != expected)
    return absl::InvalidArgumentError(absl::StrCat(
        "expected tensors for ", expected, " outputs, got ", outputs.size()));
  for (size_t i = 0; i < outputs.size(); ++i)
    if (!outputs[i] ||
        std::ranges::find(outputs, outputs[i]) != outputs.begin() + i)
      return absl::InvalidArgumentError(
          absl::StrCat("output ", i, " needs a tensor of its own"));
  return absl::OkStatus();
}

absl::Status Session::call(std::span<Tensor *const> inputs,
                           std::span<Tensor *const> outputs, Profile *profile,
                           Trace *trace, const os::Cancellation *cancellation) {
  ABSL_RETURN_IF_ERROR(fork.check("a loaded model"));
  ABSL_RETURN_IF_ERROR(program->signature.check(inputs));
  ABSL_RETURN_IF_ERROR(
      checkOutputs(outputs, program->signature.getOutputs().size()));
  if (profile)
    profile->sites.resize(program->artifact.contents.sites.size());

  os::CancellationScope scope(cancellation);
  if (program->signature.hasShards() ||
      std::ranges::any_of(inputs, &Tensor::isSharded))
    return callWithShards(inputs, outputs, profile, trace);
  return callAllRanks(inputs, outputs, profile, trace);
}

absl::Status Session::callAllRanks(std::span<Tensor *const> inputs,
                                   std::span<Tensor *const> outputs,
                                   Profile *profile, Trace *trace) {
  return leader ? leader->call(inputs, outputs, profile, trace)
                : run(inputs, outputs, profile, trace, nullptr);
}

absl::Status Session::run(std::span<Tensor *const> inputs,
                          std::span<Tensor *const> outputs, Profile *profile,
                          Trace *trace, ranks::Exchange *exchange) {
  os::DefaultFloatMode floatMode;
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<abi::Call> call, takeIdleCall());
  absl::Status status =
      call->run(entry, hostProgram.getCode(), inputs, outputs,
                {profile, trace, exchange, network.get(), hasNetwork});
  std::scoped_lock lock(mutex);
  idleCalls.push_back(std::move(call));
  return status;
}

} // namespace tercet
