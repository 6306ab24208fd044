#ifndef TERCET_CLI_WORKLOAD_H
#define TERCET_CLI_WORKLOAD_H

#include "cli/tensor_file/HostTensor.h"
#include "compiler/Options.h"
#include "runtime/Session.h"

#include <string>
#include <utility>
#include <vector>

namespace tercet::cli {

/// What `run` and `bench` are both told.
struct WorkloadOptions {
  /// A model or an artifact.
  std::string path;
  /// With no targets, a model is compiled for those of the devices.
  CompileOptions compile = {.targets = {}};
  std::string devices;
  DeviceOptions device;
  /// Pairs of a name or a position, and a file.
  std::vector<std::pair<std::string, std::string>> inputs;
};

/// A session, and inputs that suit it.
struct Workload {
  static absl::StatusOr<Workload> prepare(const WorkloadOptions &options);

  std::unique_ptr<Session> session;
  /// By position.
  std::vector<HostTensor> files;
  /// These borrow from `files`.
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
};

/// What Session::call takes.
std::vector<Tensor *> getAddresses(std::vector<Tensor> &tensors);

} // namespace tercet::cli

#endif // TERCET_CLI_WORKLOAD_H
