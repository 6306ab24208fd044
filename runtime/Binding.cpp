#include "runtime/Binding.h"

#include "runtime/error/Printable.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

#include <algorithm>
#include <numeric>

namespace tercet {

/// Loads the first of the target's executables that the device can run. The
/// last needs the least, so its refusal is the one to report.
static absl::Status loadKernels(Binding &binding,
                                const artifact::Contents &contents,
                                std::string_view target) {
  absl::Status refusal;
  for (const artifact::Executable &executable : contents.executables) {
    if (executable.target != target)
      continue;
    auto kernels =
        binding.device->load(executable, contents.kernelNames.size());
    if (kernels.status().code() == absl::StatusCode::kFailedPrecondition) {
      refusal = kernels.status();
      continue;
    }
    ABSL_ASSIGN_OR_RETURN(binding.kernels, std::move(kernels));
    binding.executable = &executable;
    return absl::OkStatus();
  }
  return refusal;
}

static absl::Status loadWeights(Binding &binding, const Program &program,
                                size_t logicalDevice) {
  const artifact::Contents &contents = program.artifact.contents;
  std::vector<uint32_t> slots(binding.executable->constants.size());
  std::iota(slots.begin(), slots.end(), 0);
  binding.constants.resize(slots.size());
  if (!contents.placements.empty())
    slots = contents.placements[logicalDevice].constants;
  for (uint32_t slot : slots) {
    uint32_t weight = binding.executable->constants[slot];
    if (binding.device)
      ABSL_RETURN_IF_ERROR(program.artifact.checkWeight(weight)).SetPrepend()
          << quote(program.path) << ": ";
    std::span<const char> bytes = program.artifact.weights[weight];
    int64_t shape[] = {std::ssize(bytes)};
    ABSL_ASSIGN_OR_RETURN(Tensor constant,
                          Tensor::borrow(*findElementType("u8"), shape,
                                         const_cast<char *>(bytes.data()),
                                         bytes.size()));
    if (binding.device && !binding.device->sharesHostMemory()) {
      ABSL_ASSIGN_OR_RETURN(constant, constant.copyTo(binding.device));
    }
    binding.constants[slot] = std::move(constant);
  }
  return absl::OkStatus();
}

static absl::StatusOr<std::shared_ptr<const Binding>>
create(const Program &program, size_t logicalDevice, DeviceId id,
       const DeviceOptions &options) {
  const artifact::Contents &contents = program.artifact.contents;
  auto binding = std::make_shared<Binding>();
  ABSL_ASSIGN_OR_RETURN(binding->device, id.driver->open(id.ordinal, options));
  ABSL_RETURN_IF_ERROR(loadKernels(*binding, contents, id.driver->getTarget()));
  if (contents.countDevices() > 1) {
    ABSL_ASSIGN_OR_RETURN(binding->copier, binding->device->openCopier());
    ABSL_ASSIGN_OR_RETURN(binding->endpoint, binding->device->openEndpoint());
  }
  if (!binding->copier)
    binding->copier = binding->device;
  ABSL_RETURN_IF_ERROR(loadWeights(*binding, program, logicalDevice));
  return binding;
}

static absl::StatusOr<const artifact::Executable *>
findFirstExecutable(const Program &program, const Driver &driver) {
  for (const artifact::Executable &each : program.artifact.contents.executables)
    if (each.target == driver.getTarget())
      return &each;
  return absl::FailedPreconditionError(
      absl::StrCat("the artifact has no code for device ", driver.getName(),
                   "; compile with --target ", driver.getTarget()));
}

absl::StatusOr<std::shared_ptr<Binding>>
Binding::describeRemote(const Program &program, size_t logicalDevice,
                        DeviceId id) {
  auto binding = std::make_shared<Binding>();
  binding->remoteRank = id.rank.value_or(0);
  ABSL_ASSIGN_OR_RETURN(binding->executable,
                        findFirstExecutable(program, *id.driver));
  ABSL_RETURN_IF_ERROR(loadWeights(*binding, program, logicalDevice));
  return binding;
}

absl::StatusOr<std::shared_ptr<const Binding>>
Binding::get(const Program &program, size_t logicalDevice, DeviceId id,
             const DeviceOptions &options) {
  ABSL_RETURN_IF_ERROR(findFirstExecutable(program, *id.driver).status());
  if (id.rank)
    ABSL_RETURN_IF_ERROR(checkPresent(id));
  if (options.threads < 0 || options.threads > DeviceOptions::kMaxThreads)
    return absl::InvalidArgumentError(
        absl::StrCat("cannot use ", options.threads, " threads; the limit is ",
                     DeviceOptions::kMaxThreads));
  if (!id.driver->sharesDevices())
    return create(program, logicalDevice, id, options);

  std::scoped_lock lock(program.sharing);
  std::weak_ptr<const Binding> &shared =
      program.sharedBindings[{id.driver, id.ordinal, logicalDevice}];
  std::shared_ptr<const Binding> binding = shared.lock();
  if (!binding || binding->fork.hasForked()) {
    ABSL_ASSIGN_OR_RETURN(binding, create(program, logicalDevice, id, options));
    shared = binding;
  }
  return binding;
}

Binding::~Binding() {
  // Unloading would wait for threads that only the parent has.
  if (fork.hasForked())
    std::ignore = kernels.release();
}

} // namespace tercet
