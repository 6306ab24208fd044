#ifndef TERCET_CLI_COMMANDS_WORKLOAD_H
#define TERCET_CLI_COMMANDS_WORKLOAD_H

#include "compiler/Options.h"
#include "formats/HostTensor.h"
#include "runtime/Session.h"

#include <string>
#include <utility>
#include <vector>

namespace tercet::cli {

/// What `run`, `bench` and `check` are all told.
struct WorkloadOptions {
  /// A model or an artifact.
  std::string path;
  artifact::Loading loading = artifact::Loading::Copy;
  /// With no targets, a model is compiled for those of the devices.
  CompileOptions compile = {.targets = {}};
  std::string devices;
  DeviceOptions device;
  /// Pairs of a name or a position, and a file.
  std::vector<std::pair<std::string, std::string>> inputs;
  /// Sizes for the inputs that are generated, by the names of dimensions.
  std::map<std::string, int64_t> dimensions;
  /// Where to write a call's timeline, unless empty.
  std::string trace;
};

/// The files that the options name, by position.
struct Inputs {
  /// Fails unless they suit the signature.
  static absl::StatusOr<Inputs> read(const Signature &signature,
                                     const WorkloadOptions &options);
  /// Leaves those that are not named without a value, and checks no type.
  static absl::StatusOr<Inputs> readSome(const Signature &signature,
                                         const WorkloadOptions &options);

  std::vector<formats::HostTensor> files;
  /// These borrow from `files`.
  std::vector<Tensor> tensors;
};

/// Adds what follows from `devices`, of which the longest list has `count`.
CompileOptions completeFor(CompileOptions options,
                           std::span<const DeviceId> devices, size_t count);

/// Loads the artifact, or compiles the model for the kinds of `devices`.
absl::StatusOr<std::shared_ptr<const Program>>
obtainProgram(const WorkloadOptions &options, std::span<const DeviceId> devices,
              size_t count);

/// Of `options.devices`. On any rank but 0 it serves that, and then exits.
absl::StatusOr<std::unique_ptr<Session>>
openSession(const WorkloadOptions &options);

/// A session, and inputs that suit it.
struct Workload {
  static absl::StatusOr<Workload> prepare(const WorkloadOptions &options);

  std::unique_ptr<Session> session;
  Inputs inputs;
  std::vector<Tensor> outputs;
};

/// What Session::call takes.
std::vector<Tensor *> getAddresses(std::vector<Tensor> &tensors);

} // namespace tercet::cli

#endif // TERCET_CLI_COMMANDS_WORKLOAD_H
