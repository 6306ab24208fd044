#include "runtime/Worker.h"

#include "runtime/Session.h"
#include "runtime/ranks/Exchange.h"
#include "runtime/ranks/Messages.h"

#include "absl/status/status_macros.h"

#include <unordered_map>

namespace tercet {

using namespace ranks;

class Worker {
public:
  Worker(Job &job, std::shared_ptr<const Program> program,
         std::span<const Driver *const> drivers)
      : job(job), own(std::move(program)), drivers(drivers) {}

  void serve() {
    while (job.awaitMessage(0) == Tag::Request) {
      auto request = take<message::RequestT>(job, 0);
      for (uint64_t tensor : request.freed)
        tensors.erase(tensor);
      if (const message::OpenT *action = request.action.AsOpen()) {
        message::ReplyT reply;
        answer(open(request.session, *action, reply), reply);
      } else if (const message::UploadT *action = request.action.AsUpload()) {
        message::ReplyT reply;
        answer(upload(*sessions.at(request.session), *action), reply);
      } else if (const message::DownloadT *action =
                     request.action.AsDownload()) {
        download(tensors.at(action->tensor));
      } else if (message::CallT *action = request.action.AsCall()) {
        call(*sessions.at(request.session), *action);
      } else if (request.action.AsNameNetwork()) {
        nameNetwork(*sessions.at(request.session));
      } else if (request.action.AsClose()) {
        sessions.erase(request.session);
      }
    }
  }

private:
  void answer(const absl::Status &status, message::ReplyT &reply) {
    reply.status = pack(status);
    send(job, 0, Tag::Reply, reply);
  }

  absl::StatusOr<std::shared_ptr<const Program>>
  findProgram(const message::OpenT &request) {
    std::shared_ptr<const Program> program = own;
    bool isFirst = !std::exchange(hasOpened, true);
    if (!own || (!isFirst && own->getChecksum() != request.checksum)) {
      ABSL_ASSIGN_OR_RETURN(
          program, Program::load(request.path, artifact::Loading::MapShare),
          _ << "each model after the first must be a file "
               "that all ranks can read");
    }
    if (program->getChecksum() != request.checksum)
      return absl::FailedPreconditionError(
          "its artifact is not the one that rank 0 has; compile the model "
          "once, "
          "and give every rank that file");
    return program;
  }

  absl::Status open(uint64_t number, const message::OpenT &request,
                    message::ReplyT &reply) {
    ABSL_ASSIGN_OR_RETURN(std::shared_ptr<const Program> program,
                          findProgram(request));
    ABSL_ASSIGN_OR_RETURN(std::vector<DeviceId> devices,
                          findDevices(request.devices, drivers));
    ABSL_ASSIGN_OR_RETURN(sessions[number],
                          Session::open(program, devices,
                                        {.threads = request.threads},
                                        createLocalTransport(), &job));
    for (const auto &binding : sessions[number]->bindings) {
      auto &device = *reply.devices.emplace_back(new message::DeviceT);
      if (binding->remoteRank)
        continue;
      device.description = binding->device->describe();
      device.address = binding->endpoint ? binding->endpoint->getAddress() : "";
      device.executable =
          binding->executable - program->artifact.contents.executables.data();
    }
    return absl::OkStatus();
  }

  void nameNetwork(const Session &session) {
    absl::StatusOr<std::string> name = session.findEndpoint()->nameNetwork();
    message::ReplyT reply;
    if (name.ok())
      reply.network.assign(name->begin(), name->end());
    answer(name.status(), reply);
  }

  absl::Status upload(const Session &session, const message::UploadT &request) {
    Bytes bytes(request.size);
    job.takeData(0, bytes);
    ABSL_ASSIGN_OR_RETURN(Tensor given,
                          Tensor::borrow(*findElementType("u8"),
                                         std::array{std::ssize(bytes)},
                                         bytes.data(), bytes.size()));
    ABSL_ASSIGN_OR_RETURN(tensors[request.tensor],
                          given.copyTo(session.getDevice(request.device)));
    return absl::OkStatus();
  }

  void download(const Tensor &tensor) {
    Bytes bytes(tensor.getContents().size);
    absl::Status status = tensor.copyToHost(bytes.data());
    message::ReplyT reply;
    answer(status, reply);
    if (status.ok())
      job.send(0, Tag::Data, std::move(bytes));
  }

  absl::Status run(Session &session, message::CallT &request, Trace &trace,
                   Exchange &exchange) {
    const Signature &signature = session.getProgram().hostSignature;
    if (!request.network.empty()) {
      session.hasNetwork = true;
      ABSL_RETURN_IF_ERROR(
          session.connect({request.network.begin(), request.network.end()}));
    }
    auto isOwn = [&](const Signature::Parameter &parameter) {
      return !session.bindings[parameter.device]->remoteRank;
    };
    std::vector<Tensor> views(request.inputs.size()),
        results(signature.getOutputs().size());
    std::vector<Tensor *> sources, destinations;
    for (size_t i = 0; i < views.size(); ++i) {
      const Signature::Parameter &parameter = signature.getInputs()[i];
      message::InputT &input = *request.inputs[i];
      ABSL_ASSIGN_OR_RETURN(size_t size,
                            countBytes(parameter.type->bits, input.shape));
      if (isOwn(parameter) && !parameter.goesToAllRanks(size)) {
        sources.push_back(&tensors.at(input.tensor));
        sources.back()->reinterpret(*parameter.type, input.shape, size);
        continue;
      }
      // Of another rank's large input, only the shape is known.
      views[i] = Tensor(*parameter.type, input.shape, size,
                        {input.bytes.data(), size}, nullptr);
      sources.push_back(&views[i]);
    }
    destinations.reserve(results.size());
    for (Tensor &result : results)
      destinations.push_back(&result);
    ABSL_RETURN_IF_ERROR(session.run(sources, destinations, nullptr,
                                     request.is_traced ? &trace : nullptr,
                                     &exchange));
    for (size_t i = 0; i < results.size(); ++i)
      if (isOwn(signature.getOutputs()[i]))
        tensors[request.first_output + i] = std::move(results[i]);
    return absl::OkStatus();
  }

  /// Rank 0 reports any failure.
  void call(Session &session, message::CallT &request) {
    auto start = std::chrono::steady_clock::now();
    Trace trace;
    Exchange exchange(job);
    if (!exchange.agree(run(session, request, trace, exchange)).ok()) {
      session.network.reset();
      return;
    }
    if (!request.is_traced)
      return;
    message::ReplyT reply;
    for (const Event &event : trace) {
      auto &each = *reply.events.emplace_back(new message::EventT);
      each.queue = event.queue;
      each.site = event.site;
      each.scalars = event.scalars;
      each.held_bytes = event.heldBytes;
      each.source = event.source;
      each.target = event.target;
      each.bytes = event.bytes;
      each.start = std::chrono::nanoseconds(event.start - start).count();
      each.duration = event.duration.count();
    }
    answer(absl::OkStatus(), reply);
  }

  Job &job;
  std::shared_ptr<const Program> own;
  std::span<const Driver *const> drivers;
  bool hasOpened = false;
  std::unordered_map<uint64_t, std::unique_ptr<Session>> sessions;
  std::unordered_map<uint64_t, Tensor> tensors;
};

absl::StatusOr<int> joinRanks(std::span<const DeviceId> devices) {
  if (!hasRanks(devices))
    return 0;
  ABSL_ASSIGN_OR_RETURN(Job * job, Job::join());
  return job->getRank();
}

absl::StatusOr<bool> serveRankZero(std::shared_ptr<const Program> program,
                                   std::span<const DeviceId> devices,
                                   std::span<const Driver *const> drivers) {
  ABSL_ASSIGN_OR_RETURN(int rank, joinRanks(devices));
  if (rank == 0)
    return false;
  Worker(**Job::join(), std::move(program), drivers).serve();
  return true;
}

} // namespace tercet
