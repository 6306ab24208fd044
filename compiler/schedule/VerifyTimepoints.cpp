// Shares no code and no conclusion with FormRegions. It replays the program
// with a vector clock for each queue, and looks at nothing but the IR.

#include "compiler/schedule/Passes.h"

#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tercet {
#define GEN_PASS_DEF_VERIFYTIMEPOINTS
#include "compiler/schedule/Passes.h.inc"

namespace {

/// For each queue, the number of its last region that is known to be done.
struct Clock {
  void merge(const Clock &other) {
    for (auto [queue, region] : other.regions)
      regions[queue] = std::max(regions[queue], region);
  }

  llvm::SmallDenseMap<uint64_t, int64_t, 8> regions;
};

struct Access {
  bool isBefore(const Clock &clock) const {
    return clock.regions.lookup(queue) >= region;
  }

  uint64_t queue;
  int64_t region;
};

uint64_t getKernelQueue(uint64_t device) { return device << 1; }

/// Finds a representative for each set of values that may be one buffer.
class Aliases {
public:
  explicit Aliases(Operation *entry) {
    entry->walk([&](Operation *op) {
      if (isa<MakeWritableOp, RetainOp>(op))
        unite(op->getOperands(), op->getResults());
      else if (isa<ExportOp>(op))
        unite(op->getOperands(), op->getParentOp()->getResults().drop_front());
      else if (auto branch = dyn_cast<RegionBranchOpInterface>(op))
        uniteEdges(branch);
    });
  }

  Value find(Value value) {
    while (Value parent = parents.lookup(value)) {
      if (Value above = parents.lookup(parent))
        parents[value] = above;
      value = parent;
    }
    return value;
  }

private:
  void unite(ValueRange xs, ValueRange ys) {
    for (auto [x, y] : llvm::zip(xs, ys))
      if (Value from = find(y), to = find(x); from != to)
        parents[from] = to;
  }

  void uniteEdges(RegionBranchOpInterface op) {
    SmallVector<RegionSuccessor> successors;
    op.getSuccessorRegions(RegionBranchPoint::parent(), successors);
    for (RegionSuccessor &next : successors)
      unite(op.getEntrySuccessorOperands(next), next.getSuccessorInputs());
    for (Region &region : op->getRegions()) {
      if (region.empty())
        continue;
      auto last =
          cast<RegionBranchTerminatorOpInterface>(region.front().back());
      successors.clear();
      op.getSuccessorRegions(&region, successors);
      for (RegionSuccessor &next : successors)
        unite(last.getSuccessorOperands(next), next.getSuccessorInputs());
    }
  }

  DenseMap<Value, Value> parents;
};

class Verifier {
public:
  explicit Verifier(Operation *entry) : aliases(entry) {}

  /// Control flow is cut by one rule: where a block with buffers starts or
  /// ends, every access so far is ordered before its owner's next kernel.
  bool check(Block &block) {
    for (Operation &op : block) {
      if (!checkOperands(&op) || !check(&op))
        return false;
      for (Value result : op.getResults())
        defined.insert(result);
    }
    for (Operation &op : block)
      for (Value result : op.getResults())
        defined.erase(result);
    return true;
  }

private:
  struct History {
    SmallVector<Access> writes;
    SmallVector<Access> reads;
  };

  static bool fail(Operation *op, const Twine &what) {
    op->emitError("the schedule is wrong: ")
        << op->getName() << " " << what << "; this is a fault in Tercet";
    return false;
  }

  /// A queue runs its regions in the order of the program, so waits that all
  /// point backwards in that order can form no cycle. That holds
  /// across processes too: each rank meets its own transfers and collectives in
  /// this one order, so the earliest that is not done has all its members.
  bool checkOperands(Operation *op) {
    for (Value operand : op->getOperands())
      if (isa<TimepointType>(operand.getType()) && !defined.contains(operand))
        return fail(op, "waits for a timepoint that does not come before it, "
                        "and so perhaps for itself");
    return true;
  }

  bool check(Operation *operation) {
    return TypeSwitch<Operation *, bool>(operation)
        .Case([&](ExecuteOp op) { return checkRegion(op); })
        .Case([&](JoinOp op) {
          Clock all;
          for (Value timepoint : op.getTimepoints())
            all.merge(timepoints.at(timepoint));
          timepoints[op] = all;
          return true;
        })
        .Case([&](AwaitOp op) {
          host.merge(timepoints.at(op.getTimepoint()));
          return true;
        })
        .Case([&](ReadOp op) { return isReadable(op, op.getBuffer(), host); })
        .Case<InputOp, OutputOp, WeightOp>(
            [&](auto op) { return isOn(op, op.getBuffer(), op.getDevice()); })
        .Case<AllocateOp, ExchangeOp, LaunchOp, MakeWritableOp, SendOp>(
            [](Operation *op) { return fail(op, "is in no region"); })
        .Default([&](Operation *op) { return checkControlFlow(op); });
  }

  bool checkControlFlow(Operation *op) {
    if (op->getNumRegions() == 0)
      return true;
    bool hasWork = false;
    op->walk([&](Operation *each) {
      hasWork |= isa<AwaitOp, AllocateOp, ExchangeOp, ExecuteOp, LaunchOp,
                     MakeWritableOp, OutputOp, ReadOp, SendOp, WeightOp>(each);
    });
    if (!hasWork)
      return true;
    if (!isSettled(op))
      return false;
    for (Region &region : op->getRegions())
      for (Block &block : region)
        if (!check(block) || !isSettled(op))
          return false;
    return true;
  }

  /// Forgets all clocks, so that nothing relies on which path was taken.
  bool isSettled(Operation *op) {
    for (const auto &[memory, history] : histories) {
      const Clock &next = queues[getKernelQueue(owners.lookup(memory))];
      for (Access access :
           llvm::concat<const Access>(history.writes, history.reads))
        if (!access.isBefore(next))
          return fail(op, "starts or ends while a transfer may be under way");
    }
    histories.clear();
    queues.clear();
    host = Clock();
    lastBoundary = count;
    return true;
  }

  bool isOn(Operation *op, Value buffer, uint64_t device) {
    uint64_t owner =
        owners.try_emplace(aliases.find(buffer), device).first->second;
    return owner == device ||
           fail(op, "takes a buffer of device " + Twine(owner) +
                        " for one of device " + Twine(device));
  }

  bool isReadable(Operation *op, Value buffer, const Clock &clock) {
    Value memory = aliases.find(buffer);
    auto isDone = [&](Access access) { return access.isBefore(clock); };
    // Before a boundary, the owner's kernels may have written anything.
    bool mayBeStale =
        lastBoundary &&
        !isDone({getKernelQueue(owners.lookup(memory)), *lastBoundary + 1});
    return (!mayBeStale && llvm::all_of(histories[memory].writes, isDone)) ||
           fail(op, "may read a buffer before it is written");
  }

  bool read(Operation *op, Value buffer, const Clock &clock, Access access) {
    if (!isReadable(op, buffer, clock))
      return false;
    SmallVector<Access> &reads = histories[aliases.find(buffer)].reads;
    llvm::erase_if(reads,
                   [&](Access other) { return other.queue == access.queue; });
    reads.push_back(access);
    return true;
  }

  bool write(Operation *op, Value buffer, const Clock &clock, Access access) {
    if (!isReadable(op, buffer, clock))
      return false;
    History &history = histories[aliases.find(buffer)];
    if (!llvm::all_of(history.reads,
                      [&](Access other) { return other.isBefore(clock); }))
      return fail(op, "may overwrite a buffer before it is read");
    history = {{access}, {}};
    return true;
  }

  bool checkRegion(ExecuteOp region) {
    uint64_t device = region.getDevice();
    Access access{getKernelQueue(device) | region.getCopies(), ++count};
    Clock clock = queues[access.queue];
    clock.merge(host);
    if (region.getAfter())
      clock.merge(timepoints.at(region.getAfter()));
    clock.regions[access.queue] = access.region;
    queues[access.queue] = timepoints[region.getDone()] = clock;

    return llvm::all_of(*region.getBody(), [&](Operation &op) {
      if (isa<ExportOp, ReleaseOp, RetainOp>(op))
        return true;
      if (isa<ExchangeOp, SendOp>(op) != region.getCopies())
        return fail(&op, "is on the wrong kind of queue");
      if (auto send = dyn_cast<SendOp>(op))
        return checkSend(send, device, clock, access);
      if (auto exchange = dyn_cast<ExchangeOp>(op))
        return checkExchange(exchange, device, clock, access);
      if (isa<AllocateOp, MakeWritableOp>(op))
        return isOn(&op, op.getResult(0), device) &&
               write(&op, op.getResult(0), clock, access);
      auto launch = dyn_cast<LaunchOp>(op);
      if (!launch)
        return fail(&op, "cannot be queued");
      return llvm::all_of(llvm::enumerate(launch.getBuffers()), [&](auto each) {
        return isOn(&op, each.value(), device) &&
               (llvm::is_contained(launch.getWrites(), each.index())
                    ? write(&op, each.value(), clock, access)
                    : read(&op, each.value(), clock, access));
      });
    });
  }

  /// The result is new memory, which nothing earlier can have touched.
  bool checkSend(SendOp op, uint64_t executor, const Clock &clock,
                 Access access) {
    if (!isOn(op, op, op.getDevice()) ||
        !isOn(op, op.getSource(), op.getFrom()) ||
        !read(op, op.getSource(), clock, access))
      return false;
    if (executor != op.getFrom() && executor != op.getDevice())
      return fail(op, "is on the queue of a third device");
    histories[aliases.find(op)].writes.push_back(access);
    return true;
  }

  /// All members meet in this one op, each exactly once.
  bool checkExchange(ExchangeOp op, uint64_t executor, const Clock &clock,
                     Access access) {
    ArrayRef<int64_t> members = op.getDevices();
    if (members.size() != op->getNumOperands() ||
        members.size() != op->getNumResults() ||
        llvm::any_of(members, [&](int64_t each) {
          return llvm::count(members, each) > 1;
        }))
      return fail(op, "does not have each of its devices once");
    if (members.empty() || std::cmp_not_equal(executor, members.front()))
      return fail(op, "is not on the queue of its first device");
    for (auto [source, result, device] :
         llvm::zip_equal(op.getSources(), op.getBuffers(), members))
      if (!isOn(op, result, device) || !isOn(op, source, device) ||
          !read(op, source, clock, access))
        return false;
    for (Value result : op.getBuffers())
      histories[aliases.find(result)].writes.push_back(access);
    return true;
  }

  Aliases aliases;
  DenseMap<Value, uint64_t> owners;
  DenseSet<Value> defined;
  DenseMap<Value, Clock> timepoints;
  DenseMap<uint64_t, Clock> queues;
  Clock host;
  DenseMap<Value, History> histories;
  int64_t count = 0;
  std::optional<int64_t> lastBoundary;
};

struct VerifyTimepoints : impl::VerifyTimepointsBase<VerifyTimepoints> {
  void runOnOperation() override {
    // With one queue, the order of the program is the order of the work.
    bool hasQueues = false;
    getOperation().walk([&](Operation *op) {
      auto device = op->getAttrOfType<IntegerAttr>("device");
      hasQueues |=
          isa<ExchangeOp, ExecuteOp, SendOp>(op) || (device && device.getInt());
    });
    if (hasQueues && !Verifier(getOperation()).check(getOperation().front()))
      return signalPassFailure();
    markAllAnalysesPreserved();
  }
};

} // namespace
} // namespace tercet
