#include "backends/hopper/driver/EntryCall.h"

namespace tercet::hopper {

EntryCall::Parameters EntryCall::listParameters() {
  auto *all = const_cast<int64_t *>(words.data());
  size_t own = words.size() - entry.tensorMaps * kMapWords;
  Parameters parameters;
  for (size_t map = own; map < words.size(); map += kMapWords)
    parameters.push_back(all + map);
  parameters.insert(parameters.end(), {&record, &number});
  for (size_t word = 0; word < own; ++word)
    parameters.push_back(all + word);
  if (entry.takesRow)
    parameters.push_back(&row);
  return parameters;
}

absl::Status EntryCall::launch(const Gpu &gpu) {
  absl::InlinedVector<CUlaunchAttribute, 2> attributes;
  if (blocksPerCluster > 1)
    attributes.push_back({.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                          .value = {.clusterDim = {blocksPerCluster, 1, 1}}});
  if (entry.startsEarly)
    attributes.push_back(
        {.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
         .value = {.programmaticStreamSerializationAllowed = 1}});
  CUlaunchConfig configuration{.gridDimX = blocks,
                               .gridDimY = 1,
                               .gridDimZ = 1,
                               .blockDimX = threads,
                               .blockDimY = 1,
                               .blockDimZ = 1,
                               .sharedMemBytes = entry.sharedBytes,
                               .hStream = gpu.stream,
                               .attrs = attributes.data(),
                               .numAttrs =
                                   static_cast<unsigned>(attributes.size())};
  return gpu.cuda.launch(&configuration, entry.function,
                         listParameters().data(), nullptr);
}

} // namespace tercet::hopper
