// Graphs of kernels and copies. Nodes run in any order that their edges allow.

#include "backends/hopper/sim/driver/Driver.h"

#include <numeric>
#include <span>

using namespace tercet::sim;

size_t Graph::find(CUgraphNode handle) const {
  auto found = std::ranges::lower_bound(nodes, handle, {}, &Node::handle);
  requireValue(found != nodes.end() && found->handle == handle,
               "the graph has no such node");
  return found - nodes.begin();
}

namespace {

/// Throws if there is none, because of a cycle.
std::vector<size_t> drawOrder(const Graph &graph, std::mt19937_64 &random) {
  std::vector<std::vector<size_t>> followers(graph.nodes.size());
  std::vector<size_t> missing, ready, order;
  for (const Graph::Node &node : graph.nodes) {
    for (size_t before : node.after)
      followers[before].push_back(missing.size());
    if (node.after.empty())
      ready.push_back(missing.size());
    missing.push_back(node.after.size());
  }
  while (!ready.empty()) {
    std::swap(ready[random() % ready.size()], ready.back());
    order.push_back(ready.back());
    ready.pop_back();
    for (size_t follower : followers[order.back()])
      if (--missing[follower] == 0)
        ready.push_back(follower);
  }
  requireValue(order.size() == graph.nodes.size(), "the graph has a cycle");
  return order;
}

/// For each node, those before it in `order` that no path joins it to.
std::vector<std::vector<size_t>> findUnordered(const Graph &graph,
                                               std::span<const size_t> order) {
  constexpr size_t kBits = 64;
  size_t count = order.size();
  std::vector follows(count, std::vector<uint64_t>(count / kBits + 1));
  std::vector<std::vector<size_t>> unordered(count);
  for (size_t turn = 0; turn < count; ++turn) {
    std::vector<uint64_t> &own = follows[order[turn]];
    for (size_t before : graph.nodes[order[turn]].after) {
      std::ranges::transform(own, follows[before], own.begin(), std::bit_or());
      own[before / kBits] |= uint64_t{1} << before % kBits;
    }
    for (size_t other : order.first(turn))
      if (!(own[other / kBits] >> other % kBits & 1))
        unordered[order[turn]].push_back(other);
  }
  return unordered;
}

std::function<void()> prepare(Driver &driver, const Graph::Node &node,
                              const std::shared_ptr<Activity> &activity,
                              const std::shared_ptr<Activity> &last = nullptr) {
  return node.kernel ? node.kernel->prepare(driver, activity, last)
                     : prepareCopy(driver, node.copy, activity);
}

void check(Driver &driver, const Graph::Node &node) {
  prepare(driver, node, std::make_shared<Activity>());
}

void addNode(Driver &driver, CUgraph handle, Graph::Node node,
             CUgraphNode &result, std::span<const CUgraphNode> dependencies) {
  Graph &graph = driver.graphs.get(handle);
  for (CUgraphNode before : dependencies)
    node.after.push_back(graph.find(before));
  result = node.handle = reinterpret_cast<CUgraphNode>(makeHandle());
  graph.nodes.push_back(std::move(node));
}

void assign(Driver &driver, KernelCall &kernel,
            const CUDA_KERNEL_NODE_PARAMS &given) {
  kernel.function = given.func;
  kernel.grid = {given.gridDimX, given.gridDimY, given.gridDimZ};
  kernel.block = {given.blockDimX, given.blockDimY, given.blockDimZ};
  kernel.sharedBytes = given.sharedMemBytes;
  kernel.copyParameters(driver, given.kernelParams, given.extra);
}

KernelCall &getKernel(Graph::Node &node) {
  if (!node.kernel)
    fail(CUDA_ERROR_INVALID_VALUE, "the node is no kernel");
  return *node.kernel;
}

} // namespace

CUresult cuGraphCreate(CUgraph *graph, unsigned flags) {
  return call([&](Driver &driver) {
    requireValue(flags == 0, "the flags must be 0");
    CUgraph &result = deref(graph);
    result = driver.graphs.add({});
  });
}

CUresult cuGraphDestroy(CUgraph graph) {
  return call([&](Driver &driver) { driver.graphs.remove(graph); });
}

CUresult cuGraphAddKernelNode(CUgraphNode *node, CUgraph graph,
                              const CUgraphNode *dependencies, size_t count,
                              const CUDA_KERNEL_NODE_PARAMS *parameters) {
  return call([&](Driver &driver) {
    KernelCall kernel;
    assign(driver, kernel, deref(parameters));
    addNode(driver, graph, {.kernel = kernel}, deref(node),
            {dependencies, count});
  });
}

CUresult cuGraphAddMemcpyNode(CUgraphNode *node, CUgraph graph,
                              const CUgraphNode *dependencies, size_t count,
                              const CUDA_MEMCPY3D *copy, CUcontext context) {
  return call([&](Driver &driver) {
    driver.contexts.get(context);
    Graph::Node made{.copy = deref(copy)};
    check(driver, made);
    addNode(driver, graph, made, deref(node), {dependencies, count});
  });
}

CUresult cuGraphKernelNodeSetAttribute(CUgraphNode node, CUkernelNodeAttrID id,
                                       const CUkernelNodeAttrValue *value) {
  return call([&](Driver &driver) {
    if (id != CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
      fail(CUDA_ERROR_NOT_SUPPORTED, "attribute ", id, " is not modelled");
    auto [x, y, z] = deref(value).clusterDim;
    for (auto &[handle, graph] : driver.graphs.objects)
      if (auto found =
              std::ranges::find(graph.nodes, node, &Graph::Node::handle);
          found != graph.nodes.end()) {
        getKernel(*found).cluster = {x, y, z};
        return;
      }
    fail(CUDA_ERROR_INVALID_VALUE, "there is no such node");
  });
}

CUresult cuGraphAddDependencies(CUgraph handle, const CUgraphNode *from,
                                const CUgraphNode *to,
                                const CUgraphEdgeData *edges, size_t count) {
  return call([&](Driver &driver) {
    Graph &graph = driver.graphs.get(handle);
    for (size_t i = 0; i < count; ++i) {
      size_t before = graph.find(from[i]);
      Graph::Node &node = graph.nodes[graph.find(to[i])];
      requireValue(std::ranges::count(node.after, before) == 0,
                   "the graph has that edge already");
      CUgraphEdgeData edge = edges ? edges[i] : CUgraphEdgeData{};
      if (edge.type == CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC) {
        getKernel(graph.nodes[before]);
        if (edge.from_port != CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC ||
            node.overlapped)
          fail(CUDA_ERROR_NOT_SUPPORTED,
               "only one programmatic edge to a node, from the port of that "
               "name, is modelled");
        getKernel(node).startsEarly = true;
        node.overlapped = before;
      } else {
        requireValue((edge.type | edge.from_port) == 0, "unknown kind of edge");
      }
      node.after.push_back(before);
    }
  });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *instance, CUgraph handle,
                                     unsigned long long flags) {
  return call([&](Driver &driver) {
    if (flags != 0)
      fail(CUDA_ERROR_NOT_SUPPORTED, "no flag is modelled");
    CUgraphExec &result = deref(instance);
    const Graph &graph = driver.graphs.get(handle);
    drawOrder(graph, driver.random);
    for (const Graph::Node &node : graph.nodes)
      check(driver, node);
    result = driver.instances.add(graph);
  });
}

CUresult cuGraphExecDestroy(CUgraphExec instance) {
  return call([&](Driver &driver) { driver.instances.remove(instance); });
}

/// Launches that are queued keep what they had.
CUresult cuGraphExecKernelNodeSetParams(CUgraphExec handle, CUgraphNode node,
                                        const CUDA_KERNEL_NODE_PARAMS *given) {
  return call([&](Driver &driver) {
    Graph &instance = driver.instances.get(handle);
    Graph::Node &old = instance.nodes[instance.find(node)], changed = old;
    assign(driver, getKernel(changed), deref(given));
    check(driver, changed);
    old = changed;
  });
}

CUresult cuGraphLaunch(CUgraphExec handle, CUstream stream) {
  return call([&](Driver &driver) {
    const Graph &graph = driver.instances.get(handle);
    std::vector<size_t> order = drawOrder(graph, driver.random);
    std::vector<std::vector<size_t>> unordered = findUnordered(graph, order);
    std::vector<std::shared_ptr<Activity>> activities(order.size());
    std::vector<std::function<void()>> steps;
    for (size_t position : order) {
      const Graph::Node &node = graph.nodes[position];
      auto own = activities[position] = std::make_shared<Activity>();
      steps.push_back(
          prepare(driver, node, own,
                  node.overlapped ? activities[*node.overlapped] : nullptr));
      for (size_t other : unordered[position]) {
        own->isWatched = activities[other]->isWatched = true;
        steps.emplace_back([own, rival = activities[other]] {
          if (own->all.conflictsWith(rival->all))
            failHazard("race in global memory: no edge orders ", rival->name,
                       " and ", own->name,
                       ", and one writes bytes that the other uses");
        });
      }
    }
    driver.enqueue(stream, {[steps = std::move(steps)] {
                     for (const std::function<void()> &step : steps)
                       step();
                   }});
  });
}
