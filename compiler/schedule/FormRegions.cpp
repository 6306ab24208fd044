#include "compiler/ir/Flow.h"
#include "compiler/schedule/Passes.h"
#include "runtime/abi/HostAbi.h"

#include "llvm/ADT/IntEqClasses.h"
#include "llvm/ADT/TypeSwitch.h"

#include <deque>

using namespace mlir;

namespace tercet {
#define GEN_PASS_DEF_FORMREGIONS
#include "compiler/schedule/Passes.h.inc"

namespace {

bool isBuffer(Value value) { return isa<BufferType>(value.getType()); }

/// Buffer values that may be the same memory, which is on one device.
class Memories {
public:
  explicit Memories(func::FuncOp entry) {
    entry.walk([&](Operation *op) {
      for (OpOperand &use : op->getOpOperands()) {
        if (!isBuffer(use.get()))
          continue;
        for (Value other : getReceivers(use))
          join(use.get(), other);
        if (isa<MakeWritableOp, RetainOp>(op))
          join(use.get(), op->getResult(0));
      }
    });
    entry.walk([&](Operation *op) {
      TypeSwitch<Operation *>(op)
          .Case<InputOp, OutputOp, SendOp>([&](auto each) {
            devices[find(each.getBuffer())] = each.getDevice();
          })
          .Case([&](ExchangeOp all) {
            for (auto [source, result, device] : llvm::zip_equal(
                     all.getSources(), all.getBuffers(), all.getDevices()))
              devices[find(source)] = devices[find(result)] = device;
          })
          .Case([&](LaunchOp launch) {
            for (Value buffer : launch.getBuffers())
              devices[find(buffer)] = launch.getDevice();
          });
    });
  }

  unsigned find(Value buffer) { return classes.findLeader(number(buffer)); }
  size_t getDevice(Value buffer) { return devices.lookup(find(buffer)); }

private:
  unsigned number(Value buffer) {
    unsigned given = numbers.try_emplace(buffer, numbers.size()).first->second;
    classes.grow(numbers.size());
    return given;
  }
  void join(Value x, Value y) {
    unsigned left = number(x);
    classes.join(left, number(y));
  }

  DenseMap<Value, unsigned> numbers;
  llvm::IntEqClasses classes;
  DenseMap<unsigned, size_t> devices;
};

/// A node of the dependency graph: a region, or a wait by the host.
struct Node {
  std::optional<size_t> queue;
  SmallVector<Operation *> ops;
  SmallVector<Node *> predecessors;
  /// Set on closing: its place in the order, and the op that it goes before.
  std::optional<size_t> rank;
  Operation *anchor = nullptr;
  Value timepoint;
};

/// A node takes ops only while it is open, and is closed before anything comes
/// to depend on it. So every edge leads to a node that was closed earlier: the
/// graph has no cycle, and the order of closing is topological.
struct Graph {
  std::deque<Node> nodes;
  SmallVector<Node *> order;
};

/// Builds the graph of one block. No timepoint leaves a block: around control
/// flow, each device's kernel queue waits for the transfers that concern it.
class BlockScheduler {
public:
  BlockScheduler(Graph &graph, Memories &memories, bool isNested)
      : graph(graph), memories(memories), hasUnknownPast(isNested) {}

  void run(Block &block) {
    for (Operation &op : block) {
      here = &op;
      if (op.getNumRegions() != 0 && usesBuffers(&op)) {
        settle();
        for (Region &region : op.getRegions())
          for (Block &inner : region)
            BlockScheduler(graph, memories, true).run(inner);
        continue;
      }
      TypeSwitch<Operation *>(&op)
          .Case<AllocateOp, ExchangeOp, LaunchOp, MakeWritableOp, ReadOp,
                SendOp>([&](auto typed) { add(typed); })
          .Case<ReleaseOp, RetainOp>([&](Operation *) {
            getOpen(memories.getDevice(op.getOperand(0))).ops.push_back(&op);
          })
          .Case<OutputOp, func::ReturnOp>([&](Operation *) { closeAll(); })
          .Case<scf::ConditionOp, scf::YieldOp>([&](Operation *) { settle(); });
    }
  }

private:
  /// What has touched one memory since the last control flow.
  struct History {
    /// The last region of the owner's kernel queue to write it.
    Node *writer = nullptr;
    /// The transfers since, to it and from it. There may be several to it,
    /// since values that meet in control flow count as one memory.
    SmallVector<Node *> arrivals;
    SmallVector<Node *> senders;
    /// The last region of the owner's kernel queue to touch it.
    Node *user = nullptr;
  };

  static bool usesBuffers(Operation *op) {
    return op
        ->walk([](Operation *each) {
          return llvm::any_of(each->getOperands(), isBuffer)
                     ? WalkResult::interrupt()
                     : WalkResult::advance();
        })
        .wasInterrupted();
  }

  Node &getOpen(size_t device) {
    Node *&node = open[device];
    if (!node)
      node = &graph.nodes.emplace_back(Node{abi::getQueue(device, false)});
    return *node;
  }

  void close(Node &node) {
    node.rank = graph.order.size();
    node.anchor = here;
    graph.order.push_back(&node);
  }
  void close(size_t device) {
    if (Node *node = std::exchange(open[device], nullptr))
      close(*node);
  }
  void closeAll() {
    for (auto &[device, node] : open)
      close(device);
  }

  /// Keeps those that the queue has not already waited for.
  SmallVector<Node *> filter(size_t queue, ArrayRef<Node *> needed) {
    SmallVector<Node *> fresh;
    for (Node *node : llvm::reverse(needed)) {
      if (node->queue == queue)
        continue;
      std::optional<size_t> &known = waited[{queue, node->queue.value_or(0)}];
      if (known < node->rank) {
        known = node->rank;
        fresh.push_back(node);
      }
    }
    return fresh;
  }

  /// A region for the device's next ops, which follows `needed`. Those are all
  /// transfers, and so are closed.
  Node &openAfter(size_t device, ArrayRef<Node *> needed) {
    SmallVector<Node *> fresh = filter(abi::getQueue(device, false), needed);
    if (!fresh.empty()) {
      close(device);
      getOpen(device).predecessors = fresh;
    }
    return getOpen(device);
  }

  void access(size_t device, ValueRange read, ValueRange written) {
    SmallVector<Node *> needed;
    for (Value buffer : read)
      llvm::append_range(needed, histories[memories.find(buffer)].arrivals);
    for (Value buffer : written)
      llvm::append_range(needed, histories[memories.find(buffer)].senders);
    Node &node = openAfter(device, needed);
    node.ops.push_back(here);
    for (Value buffer : written)
      histories[memories.find(buffer)] = {&node};
    for (Value buffer : read)
      histories[memories.find(buffer)].user = &node;
  }

  void add(AllocateOp op) {
    access(memories.getDevice(op), op.getBuffer(), op.getBuffer());
  }
  void add(MakeWritableOp op) {
    access(memories.getDevice(op), op.getSource(), op.getSource());
  }
  void add(LaunchOp op) {
    access(op.getDevice(), op.getBuffers(),
           llvm::map_to_vector(op.getWrites(), [&](int32_t position) -> Value {
             return op.getBuffers()[position];
           }));
  }

  /// For a reader that is not the owner's kernel queue. There are none for an
  /// input or a weight.
  SmallVector<Node *> closeWriters(Value buffer) {
    size_t owner = memories.getDevice(buffer);
    History &history = histories[memories.find(buffer)];
    if (!history.writer && hasUnknownPast)
      history.writer = &getOpen(owner);
    close(owner);
    SmallVector<Node *> writers = history.arrivals;
    if (history.writer)
      writers.push_back(history.writer);
    return writers;
  }

  void add(SendOp op) {
    size_t source = memories.getDevice(op.getSource());
    op.setFrom(source);
    addTransfer(op.getPull() ? op.getDevice() : source);
  }
  void add(ExchangeOp op) { addTransfer(op.getDevices().front()); }

  /// For an op that reads its operands, and makes its results on other devices.
  void addTransfer(size_t executor) {
    size_t queue = abi::getQueue(executor, true);
    SmallVector<Node *> writers;
    for (Value source : here->getOperands())
      llvm::append_range(writers, closeWriters(source));
    // Accesses to one memory keep their order, even if it is several buffers.
    for (Value result : here->getResults())
      if (size_t target = memories.getDevice(result);
          histories[memories.find(result)].user == open[target])
        close(target);
    Node &node =
        graph.nodes.emplace_back(Node{queue, {here}, filter(queue, writers)});
    close(node);
    for (Value source : here->getOperands()) {
      histories[memories.find(source)].senders.push_back(&node);
      unsettled[memories.getDevice(source)].push_back(&node);
    }
    for (Value result : here->getResults()) {
      histories[memories.find(result)].arrivals.push_back(&node);
      unsettled[memories.getDevice(result)].push_back(&node);
    }
  }

  void add(ReadOp op) {
    SmallVector<Node *> writers = closeWriters(op.getBuffer());
    // Every device gets its work before the host stops giving any.
    closeAll();
    if (!writers.empty())
      close(graph.nodes.emplace_back(Node{.predecessors = writers}));
  }

  void settle() {
    for (const auto &[device, transfers] : unsettled)
      openAfter(device, transfers);
    closeAll();
    unsettled.clear();
    histories.clear();
    hasUnknownPast = true;
  }

  Graph &graph;
  Memories &memories;
  /// Whether kernel queues may hold writes that `histories` lacks.
  bool hasUnknownPast;
  Operation *here = nullptr;
  std::map<size_t, Node *> open;
  std::map<size_t, SmallVector<Node *>> unsettled;
  DenseMap<unsigned, History> histories;
  /// The rank of the last region of the second queue that the first waits for.
  DenseMap<std::pair<size_t, size_t>, std::optional<size_t>> waited;
};

Value join(ImplicitLocOpBuilder &b, ArrayRef<Node *> nodes) {
  if (nodes.size() <= 1)
    return nodes.empty() ? Value() : nodes.front()->timepoint;
  return b.create<JoinOp>(
      llvm::map_to_vector(nodes, [](Node *node) { return node->timepoint; }));
}

void emit(Node &node) {
  ImplicitLocOpBuilder b(node.anchor->getLoc(), node.anchor);
  Value after = join(b, node.predecessors);
  if (!node.queue) {
    b.create<AwaitOp>(after);
    return;
  }
  DenseSet<Operation *> members(node.ops.begin(), node.ops.end());
  auto isOutside = [&](OpOperand &use) {
    return !members.contains(use.getOwner());
  };
  SmallVector<Value> exported;
  for (Operation *op : node.ops)
    for (Value result : op->getResults())
      if (llvm::any_of(result.getUses(), isOutside))
        exported.push_back(result);

  auto region = b.create<ExecuteOp>(
      b.getType<TimepointType>(), ValueRange(exported).getTypes(),
      abi::getDeviceOfQueue(*node.queue), abi::isCopyQueue(*node.queue), after);
  node.timepoint = region.getDone();
  for (auto [inner, outer] : llvm::zip_equal(exported, region.getBuffers()))
    inner.replaceUsesWithIf(outer, isOutside);
  Block *body = b.createBlock(&region.getWork());
  for (Operation *op : node.ops)
    op->moveBefore(body, body->end());
  b.create<ExportOp>(exported);
}

struct FormRegions : impl::FormRegionsBase<FormRegions> {
  void runOnOperation() override {
    func::FuncOp entry = getOperation();
    bool isSpread = false;
    entry.walk([&](Operation *op) {
      isSpread |= isa<ExchangeOp>(op);
      TypeSwitch<Operation *>(op).Case<InputOp, LaunchOp, OutputOp, SendOp>(
          [&](auto each) { isSpread |= each.getDevice() != 0; });
    });
    if (!isSpread)
      return;

    Memories memories(entry);
    entry.walk([&](WeightOp op) { op.setDevice(memories.getDevice(op)); });
    Graph graph;
    BlockScheduler(graph, memories, /*isNested=*/false).run(entry.front());
    for (Node *node : graph.order)
      emit(*node);
  }
};

} // namespace
} // namespace tercet
