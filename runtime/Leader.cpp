#include "runtime/Leader.h"

#include "runtime/ranks/Exchange.h"

#include "absl/cleanup/cleanup.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_join.h"

namespace tercet {

using namespace ranks;

static absl::Status checkRanks(const Job &job,
                               std::span<const DeviceId> devices) {
  if (job.getRank() != 0)
    return absl::FailedPreconditionError(
        absl::StrCat("this is rank ", job.getRank(),
                     ", which serves rank 0 and makes no calls of its own"));
  int last = std::ranges::max(devices, {}, &DeviceId::rank).rank.value_or(0);
  if (last < job.getSize())
    return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      "a device is on rank ", last, ", but the job has ", job.getSize(),
      job.getSize() == 1 ? " rank" : " ranks",
      "; start it with MPICH's `mpiexec -n ", int64_t{last} + 1, "`"));
}

static std::string spell(std::span<const DeviceId> devices) {
  return absl::StrJoin(devices, ",", [](std::string *out, DeviceId id) {
    absl::StrAppend(out, id.driver->getName(), ":", id.ordinal, "@",
                    id.rank.value_or(0));
  });
}

absl::StatusOr<std::unique_ptr<Session>>
Leader::open(std::shared_ptr<const Program> program,
             std::span<const DeviceId> devices, const DeviceOptions &options,
             std::shared_ptr<Transport> transport) {
  ABSL_ASSIGN_OR_RETURN(Job * job, Job::join());
  ABSL_RETURN_IF_ERROR(checkRanks(*job, devices));
  std::scoped_lock lock(job->conversation);
  auto lease = std::make_shared<Lease>(*job);
  message::OpenT request;
  request.devices = spell(devices);
  request.threads = options.threads;
  request.checksum = program->getChecksum();
  request.path = program->path;
  for (int rank = 1; rank < job->getSize(); ++rank)
    ABSL_RETURN_IF_ERROR(lease->request(rank, wrap(request)));

  auto session =
      Session::open(program, devices, options, std::move(transport), job);
  absl::Status status = session.status();
  std::vector<absl::StatusOr<message::ReplyT>> replies(job->getSize());
  for (int rank = 1; rank < job->getSize(); ++rank)
    status.Update((replies[rank] = lease->awaitReply(rank)).status());
  ABSL_RETURN_IF_ERROR(status);

  std::vector<std::shared_ptr<const Binding>> &bindings = (*session)->bindings;
  std::vector<std::string> addresses = (*session)->listAddresses();
  for (size_t i = 0; i < bindings.size(); ++i)
    if (std::optional<int> rank = bindings[i]->remoteRank) {
      const message::DeviceT &found = *replies[*rank]->devices[i];
      addresses[i] = found.address;
      // No other session has a remote binding.
      auto &binding = const_cast<Binding &>(*bindings[i]);
      binding.executable =
          &program->artifact.contents.executables[found.executable];
      binding.device =
          std::make_shared<RemoteDevice>(lease, *rank, i, found.description);
    }
  (*session)->hasNetwork = Session::canConnect(devices, addresses);
  (*session)->leader = std::make_unique<Leader>(**session, std::move(lease));
  return session;
}

absl::StatusOr<Tensor> Leader::distribute(size_t position, const Tensor &input,
                                          message::InputT &described) {
  const Signature::Parameter &parameter =
      session.getProgram().hostSignature.getInputs()[position];
  const Binding &binding = *session.bindings[parameter.device];
  size_t size = input.getContents().size;
  described.shape.assign(input.getShape().begin(), input.getShape().end());
  if (parameter.goesToAllRanks(size)) {
    described.bytes.resize(size);
    ABSL_RETURN_IF_ERROR(input.copyToHost(described.bytes.data()));
    return Tensor::borrow(input.getType(), input.getShape(),
                          described.bytes.data(), size);
  }
  Tensor copy;
  // Nothing can be fetched from a rank once the call has begun.
  if (binding.remoteRank
          ? input.getOwner() != binding.device.get()
          : dynamic_cast<RemoteDevice *>(input.getOwner()) != nullptr) {
    ABSL_ASSIGN_OR_RETURN(copy, input.copyTo(binding.device));
  }
  if (binding.remoteRank)
    described.tensor = reinterpret_cast<uint64_t>(
        (copy.hasValue() ? copy : input).getContents().address);
  return copy;
}

absl::Status Leader::gatherEvents(std::chrono::steady_clock::time_point start,
                                  Profile *profile, Trace *trace) {
  using std::chrono::nanoseconds;
  for (int rank = 1; rank < lease->job.getSize(); ++rank) {
    ABSL_ASSIGN_OR_RETURN(message::ReplyT reply, lease->awaitReply(rank));
    for (const auto &each : reply.events) {
      Event event{each->queue,
                  each->site,
                  each->scalars,
                  each->held_bytes,
                  each->source,
                  each->target,
                  each->bytes,
                  start + nanoseconds(each->start),
                  nanoseconds(each->duration)};
      if (profile)
        profile->add(event);
      if (trace)
        trace->push_back(std::move(event));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> Leader::nameNetwork() {
  std::optional<int> rank = session.bindings.front()->remoteRank;
  if (!rank)
    return session.findEndpoint()->nameNetwork();
  ABSL_RETURN_IF_ERROR(lease->request(*rank, wrap(message::NameNetworkT())));
  ABSL_ASSIGN_OR_RETURN(message::ReplyT reply, lease->awaitReply(*rank));
  return std::string(reply.network.begin(), reply.network.end());
}

absl::Status Leader::call(std::span<Tensor *const> inputs,
                          std::span<Tensor *const> outputs, Profile *profile,
                          Trace *trace) {
  if (profile && profile->watch)
    return absl::UnimplementedError(
        "the launches of other ranks cannot be watched");
  ABSL_RETURN_IF_ERROR(Job::join().status());
  Job &job = lease->job;
  const Signature &signature = session.getProgram().hostSignature;
  std::scoped_lock lock(job.conversation);
  lease->isCalling = true;
  absl::Cleanup end = [&] { lease->isCalling = false; };

  message::CallT request;
  request.first_output = Lease::numberTensors(outputs.size());
  request.is_traced = profile || trace;
  std::vector<Tensor> copies(inputs.size()), results(outputs.size());
  std::vector<Tensor *> sources, destinations;
  for (size_t i = 0; i < inputs.size(); ++i) {
    request.inputs.push_back(std::make_unique<message::InputT>());
    ABSL_ASSIGN_OR_RETURN(copies[i],
                          distribute(i, *inputs[i], *request.inputs.back()));
    sources.push_back(copies[i].hasValue() ? &copies[i] : inputs[i]);
  }
  destinations.reserve(results.size());
  for (Tensor &result : results)
    destinations.push_back(&result);

  std::string network;
  if (session.hasNetwork && !isConnected) {
    ABSL_ASSIGN_OR_RETURN(network, nameNetwork());
    request.network.assign(network.begin(), network.end());
  }

  auto start = std::chrono::steady_clock::now();
  for (int rank = 1; rank < job.getSize(); ++rank)
    ABSL_RETURN_IF_ERROR(lease->request(rank, wrap(request)));
  Exchange exchange(job);
  absl::Status status =
      network.empty() ? absl::OkStatus() : session.connect(network);
  if (status.ok())
    status = session.run(sources, destinations, profile, trace, &exchange);
  status = exchange.agree(status);
  isConnected = status.ok();
  if (!isConnected)
    session.network.reset();
  ABSL_RETURN_IF_ERROR(status);

  for (size_t i = 0; i < inputs.size(); ++i)
    if (signature.getInputs()[i].donatedTo)
      inputs[i]->clear();
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Binding &binding =
        *session.bindings[signature.getOutputs()[i].device];
    Tensor &result = results[i];
    size_t size = result.getContents().size;
    *outputs[i] =
        binding.remoteRank
            ? Tensor(result.getType(), result.getShape(), size,
                     {reinterpret_cast<void *>(request.first_output + i), size},
                     binding.device)
            : std::move(result);
  }
  return request.is_traced ? gatherEvents(start, profile, trace)
                           : absl::OkStatus();
}

} // namespace tercet
