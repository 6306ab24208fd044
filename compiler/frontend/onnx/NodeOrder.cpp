#include "compiler/frontend/onnx/NodeOrder.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/StringSet.h"

#include <queue>

namespace tercet::frontend {
namespace {

using Names = llvm::StringSet<>;
using Nodes = google::protobuf::RepeatedPtrField<onnx::NodeProto>;

Names sortGraph(onnx::GraphProto &graph);

/// The node's inputs, and what its subgraphs take from outside. Sorts those.
Names findReads(onnx::NodeProto &node) {
  Names reads;
  reads.insert_range(node.input());
  for (onnx::AttributeProto &attribute : *node.mutable_attribute())
    if (attribute.has_g())
      reads.insert_range(sortGraph(*attribute.mutable_g()).keys());
  return reads;
}

/// Gives the names that the nodes read and none of them gives.
Names sort(Nodes &nodes) {
  llvm::StringMap<int> producers;
  for (auto [position, node] : llvm::enumerate(nodes))
    for (const std::string &name : node.output())
      if (!name.empty())
        producers.try_emplace(name, position);

  Names outside;
  std::vector<std::vector<int>> readers(nodes.size());
  std::vector<int> awaited(nodes.size());
  std::priority_queue<int, std::vector<int>, std::greater<>> ready;
  for (int position = 0; position < nodes.size(); ++position) {
    Names reads = findReads(nodes[position]);
    for (llvm::StringRef name : reads.keys()) {
      auto producer = producers.find(name);
      if (producer == producers.end()) {
        outside.insert(name);
      } else {
        readers[producer->second].push_back(position);
        ++awaited[position];
      }
    }
    if (awaited[position] == 0)
      ready.push(position);
  }

  Nodes sorted;
  while (!ready.empty()) {
    int position = ready.top();
    ready.pop();
    sorted.Add(std::move(nodes[position]));
    for (int reader : readers[position])
      if (--awaited[reader] == 0)
        ready.push(reader);
  }
  for (int position = 0; position < nodes.size(); ++position)
    if (awaited[position] > 0)
      sorted.Add(std::move(nodes[position]));
  nodes.Swap(&sorted);
  return outside;
}

/// Gives the names that the graph takes from the graphs around it.
Names sortGraph(onnx::GraphProto &graph) {
  Names outside = sort(*graph.mutable_node());
  for (const onnx::ValueInfoProto &output : graph.output())
    outside.insert(output.name());
  for (const onnx::NodeProto &node : graph.node())
    for (const std::string &name : node.output())
      outside.erase(name);
  for (const onnx::ValueInfoProto &input : graph.input())
    outside.erase(input.name());
  for (const onnx::TensorProto &initializer : graph.initializer())
    outside.erase(initializer.name());
  return outside;
}

} // namespace

void sortNodes(onnx::ModelProto &model) {
  sortGraph(*model.mutable_graph());
  for (onnx::FunctionProto &function : *model.mutable_functions())
    sort(*function.mutable_node());
}

} // namespace tercet::frontend
