#include "backends/hopper/driver/Graph.h"

#include "absl/status/status_macros.h"

#include <algorithm>
#include <bit>

namespace tercet::hopper {

using Kind = Step::Command::Kind;

EntryCall BatchCalls::getCall(const Step::EntryLaunch &launch) const {
  return {*static_cast<const HopperKernels::Entry *>(launch.entry),
          launch.blocks,
          launch.threads,
          launch.blocksPerCluster,
          step.getRecordAddress(),
          launch.number,
          batch.getWords(launch)};
}

CUDA_MEMCPY3D BatchCalls::getCopy(const Step::Command &command) const {
  CUDA_MEMCPY3D copy{.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                     .srcDevice = command.from,
                     .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                     .dstDevice = command.to,
                     .WidthInBytes = command.size,
                     .Height = 1,
                     .Depth = 1};
  if (command.kind == Kind::Upload) {
    copy.srcMemoryType = CU_MEMORYTYPE_HOST;
    copy.srcHost = staging + std::exchange(copy.srcDevice, 0);
  } else if (command.kind == Kind::Download) {
    copy.dstMemoryType = CU_MEMORYTYPE_HOST;
    copy.dstHost = staging + std::exchange(copy.dstDevice, 0);
  }
  return copy;
}

absl::Status BatchCalls::runDirectly() const {
  const Cuda &cuda = gpu.cuda;
  // These launches have no use for the table.
  for (const auto &[kind, launch, from, to, size] :
       std::span(batch.commands).subspan(1))
    ABSL_RETURN_IF_ERROR(
        kind == Kind::Launch ? getCall(launch).launch(gpu)
        : kind == Kind::Copy ? cuda.copy(to, from, size, gpu.stream)
        : kind == Kind::Upload
            ? cuda.upload(to, staging + from, size, gpu.stream)
            : cuda.download(staging + to, from, size, gpu.stream));
  return absl::OkStatus();
}

static CUDA_KERNEL_NODE_PARAMS describe(const EntryCall &call,
                                        EntryCall::Parameters &parameters) {
  return {.func = call.entry.function,
          .gridDimX = call.blocks,
          .gridDimY = 1,
          .gridDimZ = 1,
          .blockDimX = call.threads,
          .blockDimY = 1,
          .blockDimZ = 1,
          .sharedMemBytes = call.entry.sharedBytes,
          .kernelParams = parameters.data()};
}

absl::StatusOr<CUgraphNode> Graph::addKernel(EntryCall call, CUgraphNode last,
                                             bool followsKernel) {
  const Cuda &cuda = gpu.cuda;
  EntryCall::Parameters parameters = call.listParameters();
  CUDA_KERNEL_NODE_PARAMS description = describe(call, parameters);
  CUgraphNode node = nullptr;
  ABSL_RETURN_IF_ERROR(
      cuda.addKernelNode(&node, graph, nullptr, 0, &description));
  if (call.blocksPerCluster > 1) {
    CUkernelNodeAttrValue value{.clusterDim = {call.blocksPerCluster, 1, 1}};
    ABSL_RETURN_IF_ERROR(cuda.setNodeAttribute(
        node, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, &value));
  }
  CUgraphEdgeData edge{};
  if (followsKernel && call.entry.startsEarly)
    edge = {.from_port = CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC,
            .type = CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC};
  ABSL_RETURN_IF_ERROR(cuda.addEdges(graph, &last, &node, &edge, 1));
  kernels.push_back({.handle = node,
                     .blocks = call.blocks,
                     .threads = call.threads,
                     .words = {call.words.begin(), call.words.end()}});
  return node;
}

absl::StatusOr<std::unique_ptr<Graph>> Graph::record(const BatchCalls &calls) {
  const Gpu &gpu = calls.gpu;
  std::unique_ptr<Graph> made(new Graph(gpu));
  ABSL_RETURN_IF_ERROR(gpu.cuda.createGraph(&made->graph, 0));
  CUgraphNode last = nullptr;
  bool followsKernel = false;
  for (const Step::Command &command : calls.batch.commands) {
    if (command.kind == Kind::Launch) {
      ABSL_ASSIGN_OR_RETURN(last, made->addKernel(calls.getCall(command.launch),
                                                  last, followsKernel));
    } else {
      CUDA_MEMCPY3D copy = calls.getCopy(command);
      CUgraphNode before = last;
      ABSL_RETURN_IF_ERROR(
          gpu.cuda.addCopyNode(&last, made->graph, before ? &before : nullptr,
                               before ? 1 : 0, &copy, gpu.context));
    }
    followsKernel = command.kind == Kind::Launch;
  }
  ABSL_RETURN_IF_ERROR(gpu.cuda.instantiate(&made->instance, made->graph, 0));
  return made;
}

/// There is nobody left to tell of a failure. A running instance goes once it
/// has ended.
Graph::~Graph() {
  gpu.enter([&] {
       if (instance)
         gpu.cuda.destroyInstance(instance).IgnoreError();
       return graph ? gpu.cuda.destroyGraph(graph) : absl::OkStatus();
     })
      .IgnoreError();
}

absl::Status Graph::update(Node &node, EntryCall call, uint64_t row) {
  const std::vector<bool> &isInRow = call.entry.isInRow;
  bool sizesDiffer = call.blocks != node.blocks;
  bool needsPatch = call.threads != node.threads;
  for (size_t i = 0; i < node.words.size(); ++i)
    if (call.words[i] != node.words[i])
      (i < isInRow.size() && isInRow[i] ? sizesDiffer : needsPatch) = true;
  // A block that has nothing to do ends at once, but is not free.
  constexpr uint32_t kLeastBlocks = 128;
  uint32_t roomy = std::min<uint32_t>(
      std::bit_ceil(std::max(call.blocks, kLeastBlocks)), INT32_MAX);
  if (node.usesRow)
    needsPatch |= call.blocks > node.blocks || roomy < node.blocks / 2;
  else
    needsPatch |= sizesDiffer;
  if (!needsPatch)
    return absl::OkStatus();

  bool usesRow = call.entry.takesRow && (node.usesRow || sizesDiffer);
  if (usesRow) {
    call.row = row;
    call.blocks = roomy;
  }
  EntryCall::Parameters parameters = call.listParameters();
  CUDA_KERNEL_NODE_PARAMS description = describe(call, parameters);
  ABSL_RETURN_IF_ERROR(
      gpu.cuda.patchKernelNode(instance, node.handle, &description));
  node.blocks = call.blocks;
  node.threads = call.threads;
  node.usesRow = usesRow;
  std::ranges::copy(call.words, node.words.begin());
  return absl::OkStatus();
}

absl::Status Graph::replay(const BatchCalls &calls) {
  auto node = kernels.begin();
  for (const Step::Command &command : calls.batch.commands)
    if (command.kind == Kind::Launch)
      ABSL_RETURN_IF_ERROR(update(*node++, calls.getCall(command.launch),
                                  calls.step.getRowAddress(command.launch)));
  return gpu.cuda.launchGraph(instance, gpu.stream);
}

} // namespace tercet::hopper
