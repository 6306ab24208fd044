#include "runtime/Binding.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

#include <algorithm>
#include <numeric>

namespace tercet {

absl::StatusOr<Binding> Binding::create(const Program &program,
                                        size_t logicalDevice, DeviceId id,
                                        const DeviceOptions &options) {
  const artifact::Contents &contents = program.artifact.contents;
  std::string_view target = id.driver->getTarget();
  auto executable = std::ranges::find(contents.executables, target,
                                      &artifact::Executable::target);
  if (executable == contents.executables.end())
    return absl::FailedPreconditionError(
        absl::StrCat("the artifact has no code for device ",
                     id.driver->getName(), "; compile with --target ", target));
  if (options.threads < 0 || options.threads > DeviceOptions::kMaxThreads)
    return absl::InvalidArgumentError(
        absl::StrCat("cannot use ", options.threads, " threads; the limit is ",
                     DeviceOptions::kMaxThreads));

  Binding binding;
  ABSL_ASSIGN_OR_RETURN(binding.device, id.driver->open(id.ordinal, options));
  ABSL_ASSIGN_OR_RETURN(
      binding.kernels,
      binding.device->load(*executable, contents.kernelNames.size()));
  if (contents.countDevices() > 1) {
    ABSL_ASSIGN_OR_RETURN(binding.copier, binding.device->openCopier());
  }
  if (!binding.copier)
    binding.copier = binding.device;

  std::vector<uint32_t> slots(executable->constants.size());
  std::iota(slots.begin(), slots.end(), 0);
  binding.constants.resize(slots.size());
  if (!contents.placements.empty())
    slots = contents.placements[logicalDevice].constants;
  for (uint32_t slot : slots) {
    std::span<const char> bytes =
        program.artifact.weights[executable->constants[slot]];
    int64_t shape[] = {std::ssize(bytes)};
    ABSL_ASSIGN_OR_RETURN(Tensor constant,
                          Tensor::borrow(*findElementType("u8"), shape,
                                         const_cast<char *>(bytes.data()),
                                         bytes.size()));
    if (!binding.device->sharesHostMemory()) {
      ABSL_ASSIGN_OR_RETURN(constant, constant.copyTo(binding.device));
    }
    binding.constants[slot] = std::move(constant);
  }
  return binding;
}

} // namespace tercet
