#include "backends/hopper/driver/HopperKernels.h"

#include "backends/hopper/abi/Executable_generated.h"
#include "runtime/error/Failure.h"

#include "absl/strings/str_cat.h"

#include <algorithm>

namespace tercet::hopper {

static absl::Status loadModule(const Cuda &cuda, const format::ModuleT &module,
                               bool takesCubins, CUmodule &loaded,
                               std::string &whyPtx) {
  if (module.cubin.empty())
    whyPtx = "the artifact has no cubins";
  if (takesCubins && !module.cubin.empty()) {
    absl::Status status = cuda.loadModule(&loaded, module.cubin.data());
    if (status.ok() || absl::IsResourceExhausted(status))
      return status;
    if (module.has_register_operands)
      return absl::FailedPreconditionError(absl::StrCat(
          "NVIDIA's driver refuses the artifact's cubin, and might compile its "
          "PTX wrongly; install a driver for CUDA 13 or newer (",
          status.message(), ")"));
    whyPtx =
        absl::StrCat("the driver refused the cubins (", status.message(), ")");
  }
  if (takesCubins && module.has_register_operands) {
    int release = 0;
    ABSL_RETURN_IF_ERROR(cuda.getDriverVersion(&release));
    if (release < kFirstSoundRelease)
      return absl::FailedPreconditionError(absl::StrCat(
          "the artifact has no cubin, and a driver for CUDA ", release / 1000,
          ".", release % 1000 / 10,
          " might compile its PTX wrongly; install a driver for CUDA 13.3 or "
          "newer, or compile without --hopper=ptx and with the ptxas of "
          "`pip install 'tercet[hopper]'`"));
  }
  return cuda.loadModule(&loaded, module.ptx.c_str());
}

static absl::Status loadEntries(const Cuda &cuda, const format::ModuleT &module,
                                HopperKernels::Kernel &kernel) {
  for (const auto &entry : module.entries) {
    CUfunction function = nullptr;
    ABSL_RETURN_IF_ERROR(
        cuda.getFunction(&function, kernel.module, entry->name.c_str()));
    ABSL_RETURN_IF_ERROR(cuda.setFunctionAttribute(
        function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
        static_cast<int>(entry->shared_bytes)));
    kernel.entries.push_back({function, entry->shared_bytes, entry->tensor_maps,
                              entry->can_fail, entry->starts_early,
                              entry->takes_row, entry->is_in_row});
  }
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<HopperKernels>>
HopperKernels::load(Gpu &gpu, std::string_view code, size_t count,
                    bool takesCubins) {
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t *>(code.data()),
                                 code.size());
  format::ExecutableT executable;
  if (format::VerifyExecutableBuffer(verifier))
    format::GetExecutable(code.data())->UnPackTo(&executable);
  if (executable.launchers.empty() || executable.modules.size() != count)
    return absl::DataLossError("the artifact's code for hopper is damaged");

  ABSL_ASSIGN_OR_RETURN(
      os::SharedObject launchers,
      os::SharedObject::load(
          {reinterpret_cast<const char *>(executable.launchers.data()),
           executable.launchers.size()},
          "launchers"));
  std::unique_ptr<HopperKernels> loaded(
      new HopperKernels(gpu, std::move(launchers)));
  loaded->replays = executable.replays;
  for (const auto &module : executable.modules) {
    std::string name = absl::StrCat(kLauncherPrefix, loaded->kernels.size());
    Kernel &kernel = loaded->kernels.emplace_back();
    ABSL_ASSIGN_OR_RETURN(kernel.launcher,
                          loaded->launchers.getFunction<LaunchFunction>(name));
    kernel.strings =
        executable.strings.empty() ? module->strings : executable.strings;
    if (module->entries.empty())
      continue;
    ABSL_RETURN_IF_ERROR(gpu.enter([&]() -> absl::Status {
      ABSL_RETURN_IF_ERROR(loadModule(gpu.cuda, *module, takesCubins,
                                      kernel.module, loaded->whyPtx));
      return loadEntries(gpu.cuda, *module, kernel);
    }));
  }
  return loaded;
}

HopperKernels::~HopperKernels() {
  for (const Kernel &kernel : kernels)
    if (kernel.module)
      gpu.enter([&] { return gpu.cuda.unloadModule(kernel.module); })
          .IgnoreError();
}

absl::Status HopperKernels::explain(const FailureRecord &record,
                                    const LaunchLog &log) const {
  if (record.launch == UINT64_MAX)
    return absl::OkStatus();
  const LaunchLog::Origin *origin = log.find(record.launch);
  if (!origin)
    return toStatus({});
  const std::vector<std::string> &strings = kernels[origin->kernel].strings;
  std::array<uint16_t, FailureRecord::kPieces> pieces{};
  std::ranges::copy(record.pieces, pieces.begin());
  auto failure = std::bit_cast<abi::Failure>(pieces);
  for (const char **text : {&failure.where, &failure.format}) {
    size_t position = reinterpret_cast<uintptr_t>(*text) - 1;
    *text = position < strings.size() ? strings[position].c_str() : nullptr;
  }
  return toStatus(failure, origin->blamed);
}

} // namespace tercet::hopper
