#include "backends/hopper/driver/Dispatch.h"

#include "runtime/os/Cancellation.h"
#include "runtime/tensor/Shape.h"

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"

namespace tercet::hopper {

/// Made ahead, since making a status takes memory.
static const absl::Status kOutOfMemory =
    absl::ResourceExhaustedError("out of memory");

static absl::Status checkLimit(int64_t count, std::string_view what) {
  if (count <= INT32_MAX)
    return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("a kernel would have ", count, what,
                   ", and a GPU takes fewer than 2^31; use smaller inputs"));
}

/// Nothing may unwind through a launcher, which has no tables for it.
template <auto Method, typename... Arguments>
void Dispatch::enter(Dispatch *dispatch, Arguments... arguments) noexcept {
  try {
    if (dispatch->error.ok())
      dispatch->error = (dispatch->*Method)(arguments...);
  } catch (const std::bad_alloc &) {
    dispatch->error = kOutOfMemory;
  }
}

absl::Status Dispatch::run(Gpu &gpu, const HopperKernels::Kernel &kernel,
                           Launches &launches, const Launch &launch) {
  static constexpr LaunchTable kTable = {
      .allocate =
          [](Dispatch *dispatch, int64_t count, int64_t bitsEach) {
            void *address = nullptr;
            enter<&Dispatch::allocate>(dispatch, count, bitsEach, &address);
            return address;
          },
      .mapTensor = enter<&Dispatch::mapTensor>,
      .launch = enter<&Dispatch::launch>};
  Dispatch dispatch(gpu, kernel, launches, {launch.kernel, launch.blamed});
  if (gpu.cuda.abandonLaunchesIf)
    gpu.cuda.abandonLaunchesIf(
        [](const void *data) -> int {
          return data &&
                 static_cast<const os::Cancellation *>(data)->isRequested();
        },
        os::getCancellation());
  return gpu.enter([&] {
    kernel.launcher(&kTable, &dispatch, launch.buffers.data(),
                    launch.scalars.data(), gpu.multiprocessors);
    for (void *address : dispatch.scratch)
      gpu.free(address);
    return dispatch.error;
  });
}

absl::Status Dispatch::allocate(int64_t count, int64_t bitsEach,
                                void **address) {
  if (count == 0)
    return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(size_t size, countBytes(bitsEach, {&count, 1}));
  scratch.reserve(scratch.size() + 1);
  ABSL_ASSIGN_OR_RETURN(*address, gpu.allocate(size));
  scratch.push_back(*address);
  return absl::OkStatus();
}

absl::Status Dispatch::mapTensor(int64_t slot,
                                 const TensorMapRequest *request) {
  std::array<cuuint64_t, TensorMapRequest::kMaxRank> sizes{}, strides{};
  std::array<cuuint32_t, TensorMapRequest::kMaxRank> box{}, steps{};
  for (int64_t i = 0; i < request->rank; ++i) {
    sizes[i] = request->dimensions[i].size;
    ABSL_RETURN_IF_ERROR(checkLimit(request->dimensions[i].size,
                                    " elements along a matrix's side"));
    strides[i] = request->dimensions[i].strideBytes;
    box[i] = i < 2 ? request->box[i] : 1;
    steps[i] = 1;
  }
  // A row of one 16-byte chunk has nothing to swizzle.
  int64_t span = request->box[0] * request->elementBytes;
  return gpu.cuda.encodeTensorMap(
      &maps[slot],
      request->elementBytes == 1   ? CU_TENSOR_MAP_DATA_TYPE_UINT8
      : request->elementBytes == 2 ? CU_TENSOR_MAP_DATA_TYPE_UINT16
                                   : CU_TENSOR_MAP_DATA_TYPE_UINT32,
      request->rank, request->address, sizes.data(), &strides[1], box.data(),
      steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE,
      span == 16   ? CU_TENSOR_MAP_SWIZZLE_NONE
      : span == 32 ? CU_TENSOR_MAP_SWIZZLE_32B
      : span == 64 ? CU_TENSOR_MAP_SWIZZLE_64B
                   : CU_TENSOR_MAP_SWIZZLE_128B,
      CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
}

absl::Status Dispatch::launch(int64_t entry, int64_t blocks, int64_t threads,
                              int64_t blocksPerCluster, int64_t wordCount,
                              const int64_t *words) {
  if (blocks == 0)
    return absl::OkStatus();
  ABSL_RETURN_IF_ERROR(checkLimit(blocks, " blocks"));
  const HopperKernels::Entry &chosen = kernel.entries[entry];
  uint64_t number = launches.log.add(origin, chosen.canFail);

  absl::InlinedVector<void *, 64> parameters;
  for (CUtensorMap &map : std::span(maps, chosen.tensorMaps))
    parameters.push_back(&map);
  parameters.push_back(static_cast<void *>(&launches.record));
  parameters.push_back(&number);
  for (const int64_t &word : std::span(words, wordCount))
    parameters.push_back(const_cast<int64_t *>(&word));

  absl::InlinedVector<CUlaunchAttribute, 2> attributes;
  if (blocksPerCluster > 1)
    attributes.push_back(
        {.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
         .value = {
             .clusterDim = {static_cast<unsigned>(blocksPerCluster), 1, 1}}});
  if (chosen.startsEarly)
    attributes.push_back(
        {.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
         .value = {.programmaticStreamSerializationAllowed = 1}});
  CUlaunchConfig configuration{.gridDimX = static_cast<unsigned>(blocks),
                               .gridDimY = 1,
                               .gridDimZ = 1,
                               .blockDimX = static_cast<unsigned>(threads),
                               .blockDimY = 1,
                               .blockDimZ = 1,
                               .sharedMemBytes = chosen.sharedBytes,
                               .hStream = gpu.stream,
                               .attrs = attributes.data(),
                               .numAttrs =
                                   static_cast<unsigned>(attributes.size())};
  return gpu.cuda.launch(&configuration, chosen.function, parameters.data(),
                         nullptr);
}

} // namespace tercet::hopper
