#include "backends/vulkan/driver/VulkanKernels.h"

#include "runtime/error/Failure.h"

#include "absl/strings/str_cat.h"

namespace tercet::vulkan {

static absl::Status reportDamage() {
  return absl::DataLossError("the artifact's code for vulkan is damaged");
}

/// Sets the x of `OpExecutionMode %main LocalSize x y z`.
static absl::Status setThreads(std::span<uint32_t> spirv, uint32_t threads) {
  constexpr size_t kHeaderWords = 5, kWords = 6;
  constexpr uint32_t kExecutionMode = 16, kLocalSize = 17;
  for (size_t at = kHeaderWords; at + kWords <= spirv.size();
       at += std::max(spirv[at] >> 16, 1U))
    if (spirv[at] == (kWords << 16 | kExecutionMode) &&
        spirv[at + 2] == kLocalSize) {
      spirv[at + 3] = threads;
      return absl::OkStatus();
    }
  return reportDamage();
}

absl::StatusOr<std::unique_ptr<VulkanKernels>>
VulkanKernels::load(const Gpu &gpu, Stream &stream, const PipelineCache &cache,
                    std::string_view code, size_t count) {
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t *>(code.data()),
                                 code.size());
  format::ExecutableT executable;
  if (format::VerifyExecutableBuffer(verifier))
    format::GetExecutable(code.data())->UnPackTo(&executable);
  if (executable.launchers.empty() || executable.kernels.size() != count)
    return reportDamage();

  ABSL_ASSIGN_OR_RETURN(
      os::SharedObject object,
      os::SharedObject::load(
          {reinterpret_cast<const char *>(executable.launchers.data()),
           executable.launchers.size()},
          "launchers"));
  std::unique_ptr<VulkanKernels> loaded(new VulkanKernels(
      gpu, stream, cache, std::move(executable), std::move(object)));
  for (const auto &kernel : loaded->executable.kernels) {
    std::string name = absl::StrCat(kLauncherPrefix, loaded->launchers.size());
    ABSL_ASSIGN_OR_RETURN(loaded->launchers.emplace_back(),
                          loaded->object.getFunction<LaunchFunction>(name));
    if (gpu.api.isValidating)
      for (const auto &entry : kernel->entries)
        ABSL_RETURN_IF_ERROR(cache.validate(entry->spirv));
  }
  return loaded;
}

VulkanKernels::~VulkanKernels() {
  if (!pipelines.empty())
    stream.synchronize().IgnoreError();
  for (const auto &[key, pipeline] : pipelines)
    gpu.api.destroyPipeline(gpu.device, pipeline, nullptr);
}

absl::StatusOr<VkPipeline>
VulkanKernels::getPipeline(const format::EntryT &entry,
                           uint32_t threads) const {
  std::scoped_lock lock(mutex);
  VkPipeline &pipeline = pipelines[{&entry, threads}];
  if (!pipeline) {
    std::vector<uint32_t> spirv = entry.spirv;
    ABSL_RETURN_IF_ERROR(setThreads(spirv, threads));
    ABSL_ASSIGN_OR_RETURN(pipeline, cache.compile(spirv, subgroupSize));
  }
  return pipeline;
}

absl::Status VulkanKernels::explain(const FailureRecord &record,
                                    const LaunchLog &log) const {
  if (record.launch == UINT32_MAX)
    return absl::OkStatus();
  const LaunchLog::Origin *origin = log.find(record.launch);
  if (!origin)
    return toStatus({});
  const auto &checks = executable.checks.empty()
                           ? executable.kernels[origin->kernel]->checks
                           : executable.checks;
  std::array<uint64_t, FailureRecord::kWords> words{};
  for (size_t word = 0; word < words.size(); ++word)
    for (int bit = 0; bit < 64; ++bit)
      words[word] |= uint64_t{record.bits[word][bit] & 1} << bit;
  abi::Failure failure{};
  if (words[0] < checks.size()) {
    failure.where = checks[words[0]]->where.c_str();
    failure.format = checks[words[0]]->format.c_str();
  }
  std::copy(words.begin() + 1, words.end(), failure.values);
  return toStatus(failure, origin->blamed);
}

} // namespace tercet::vulkan
