#ifndef TERCET_BACKENDS_HOPPER_DRIVER_GRAPH_H
#define TERCET_BACKENDS_HOPPER_DRIVER_GRAPH_H

#include "backends/hopper/driver/EntryCall.h"
#include "runtime/device/Step.h"

namespace tercet::hopper {

/// A step's batch as the CUDA driver takes it. All is done within the context.
struct BatchCalls {
  EntryCall getCall(const Step::EntryLaunch &launch) const;
  CUDA_MEMCPY3D getCopy(const Step::Command &command) const;
  /// With a call of the driver for each command.
  absl::Status runDirectly() const;

  const Gpu &gpu;
  const Step &step;
  const Step::Batch &batch;
  char *staging;
};

/// A CUDA graph of a batch, in which each command follows the one before.
///
/// A kernel's node starts with its words as parameters, which are the fastest
/// to read. Once its sizes have changed, it takes them from the step's table,
/// with blocks to spare. Only what the table cannot hold is patched after that.
class Graph {
public:
  static absl::StatusOr<std::unique_ptr<Graph>> record(const BatchCalls &calls);
  Graph(const Graph &) = delete;
  ~Graph();

  absl::Status replay(const BatchCalls &calls);

private:
  /// What a kernel's node holds.
  struct Node {
    CUgraphNode handle = nullptr;
    uint32_t blocks = 0, threads = 0;
    bool usesRow = false;
    std::vector<int64_t> words;
  };

  explicit Graph(const Gpu &gpu) : gpu(gpu) {}
  absl::StatusOr<CUgraphNode> addKernel(EntryCall call, CUgraphNode last,
                                        bool followsKernel);
  absl::Status update(Node &node, EntryCall call, uint64_t row);

  const Gpu &gpu;
  /// Patching needs the graph to outlive its instance.
  CUgraph graph = nullptr;
  CUgraphExec instance = nullptr;
  std::vector<Node> kernels;
};

} // namespace tercet::hopper

#endif // TERCET_BACKENDS_HOPPER_DRIVER_GRAPH_H
