#ifndef TERCET_BACKENDS_HOPPER_SIM_DRIVER_GRAPH_H
#define TERCET_BACKENDS_HOPPER_SIM_DRIVER_GRAPH_H

#include "backends/hopper/sim/machine/Launch.h"

#include <cuda.h>
#include <functional>

namespace tercet::sim {

struct Driver;

/// A launch, as it was asked for.
struct KernelCall {
  /// Takes them in either of the driver API's two ways.
  void copyParameters(Driver &driver, void **pointers, void **extra);
  /// Throws unless it can be launched, and gives the work that does so. If
  /// `last` is set, it may start before that ends.
  std::function<void()> prepare(Driver &driver,
                                const std::shared_ptr<Activity> &activity,
                                const std::shared_ptr<Activity> &last) const;

  CUfunction function = nullptr;
  Dim3 grid{}, block{};
  unsigned sharedBytes = 0;
  std::optional<Dim3> cluster;
  bool startsEarly = false;
  std::vector<char> parameters;
};

/// A graph, or an instance of one.
struct Graph {
  struct Node {
    CUgraphNode handle = nullptr;
    /// It is a copy unless it has this.
    std::optional<KernelCall> kernel;
    CUDA_MEMCPY3D copy{};
    /// Positions of nodes. It may start before the end of `overlapped`, which
    /// is one of these.
    std::vector<size_t> after;
    std::optional<size_t> overlapped;
  };

  /// Throws unless the node is one of its own.
  size_t find(CUgraphNode handle) const;

  std::vector<Node> nodes;
};

/// Throws for a copy that the simulator does not model, or that is out of
/// bounds, and gives the work that does it.
std::function<void()> prepareCopy(Driver &driver, const CUDA_MEMCPY3D &copy,
                                  const std::shared_ptr<Activity> &activity);

} // namespace tercet::sim

#endif // TERCET_BACKENDS_HOPPER_SIM_DRIVER_GRAPH_H
