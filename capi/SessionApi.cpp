#include "backends/drivers/Drivers.h"
#include "capi/Handles.h"
#include "runtime/Worker.h"

using namespace tercet;
using namespace tercet::capi;

struct TercetSessionOptions {
  std::string devices{getDrivers().front()->getName()};
  DeviceOptions device;
};

struct TercetCancellation : os::Cancellation {};

TercetError *tercetSessionOptionsCreate(TercetSessionOptions **options) {
  return create(options, {}, [] { return new TercetSessionOptions; });
}

void tercetSessionOptionsDestroy(TercetSessionOptions *options) {
  delete options;
}

TercetError *tercetSessionOptionsSetDevices(TercetSessionOptions *options,
                                            const char *devices) {
  return guard({options, devices}, [&] {
    options->devices = devices;
    return absl::OkStatus();
  });
}

TercetError *tercetSessionOptionsSetThreads(TercetSessionOptions *options,
                                            int32_t threads) {
  return guard({options}, [&] {
    options->device.threads = threads;
    return absl::OkStatus();
  });
}

TercetError *tercetSessionCreate(const TercetProgram *program,
                                 const TercetSessionOptions *options,
                                 TercetSession **session) {
  return create(session, {program}, [&]() -> absl::StatusOr<TercetSession *> {
    TercetSessionOptions chosen = options ? *options : TercetSessionOptions();
    ABSL_ASSIGN_OR_RETURN(std::vector<DeviceId> devices,
                          findDevices(chosen.devices, getDrivers()));
    ABSL_RETURN_IF_ERROR(
        serveRankZero(program->program, devices, getDrivers()).status());
    ABSL_ASSIGN_OR_RETURN(
        std::unique_ptr<Session> created,
        Session::create(program->program, devices, chosen.device));
    return new TercetSession{std::move(created)};
  });
}

void tercetSessionDestroy(TercetSession *session) { delete session; }

/// A null array counts as an empty one, which the session then reports.
static std::span<Tensor *const> unwrap(TercetTensor *const *tensors,
                                       size_t count) {
  return {reinterpret_cast<Tensor *const *>(tensors), tensors ? count : 0};
}

TercetError *tercetSessionCall(TercetSession *session,
                               TercetTensor *const *inputs, size_t inputCount,
                               TercetTensor *const *outputs,
                               size_t outputCount) {
  return tercetSessionCallCancellable(session, inputs, inputCount, outputs,
                                      outputCount, nullptr);
}

TercetError *tercetCancellationCreate(TercetCancellation **cancellation) {
  return create(cancellation, {}, [] { return new TercetCancellation; });
}

void tercetCancellationDestroy(TercetCancellation *cancellation) {
  delete cancellation;
}

void tercetCancellationRequest(TercetCancellation *cancellation) {
  cancellation->request();
}

TercetError *tercetSessionCallCancellable(TercetSession *session,
                                          TercetTensor *const *inputs,
                                          size_t inputCount,
                                          TercetTensor *const *outputs,
                                          size_t outputCount,
                                          TercetCancellation *cancellation) {
  return guard({session}, [&] {
    return session->session->call(unwrap(inputs, inputCount),
                                  unwrap(outputs, outputCount), nullptr,
                                  nullptr, cancellation);
  });
}
