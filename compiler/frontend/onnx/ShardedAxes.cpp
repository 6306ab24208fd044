#include "compiler/frontend/onnx/ShardedAxes.h"

#include "compiler/ir/Ops.h"
#include "compiler/ir/Placement.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

#include <bit>

using namespace mlir;
using linalg::GenericOp;

namespace tercet::frontend {
namespace {

/// Says that a dimension or a loop is cut as one axis of a sharding is.
struct Mark {
  int64_t getParts() const { return sharding->axes[axis].second; }

  int64_t position;
  const Sharding *sharding;
  size_t axis;
};
using Marks = SmallVector<Mark>;

Marks mark(const Sharding &sharding) {
  Marks marks;
  for (auto [axis, cut] : llvm::enumerate(sharding.axes))
    marks.push_back({cut.first, &sharding, axis});
  return marks;
}

/// Moves marks to the dimensions that start at the same place in another shape
/// of the same elements. Dynamic sizes are told apart only by their count.
Marks reshape(const Marks &marks, Type from, Type to) {
  auto getStart = [](Type type, int64_t dimension) {
    std::pair<int64_t, int64_t> start(1, 0);
    for (int64_t size : cast<ShapedType>(type).getShape().take_front(dimension))
      if (ShapedType::isDynamic(size))
        ++start.second;
      else
        start.first *= size;
    return start;
  };
  Marks moved;
  for (Mark each : marks)
    for (int64_t dimension = cast<ShapedType>(to).getRank(); dimension-- > 0;)
      if (getStart(to, dimension) == getStart(from, each.position)) {
        moved.push_back({dimension, each.sharding, each.axis});
        break;
      }
  return moved;
}

const void *getStorage(Attribute constant) {
  if (auto resource = dyn_cast_if_present<DenseResourceElementsAttr>(constant))
    return resource.getData().data();
  return constant.getAsOpaquePointer();
}

/// The loop that moves an index furthest from one piece to the next.
std::optional<int64_t> findLoop(GenericOp op, AffineExpr index) {
  std::optional<int64_t> found;
  SmallVector<utils::IteratorType> kinds = op.getIteratorTypesArray();
  for (unsigned loop = op.getNumLoops(); loop-- > 0;)
    if (index.isFunctionOfDim(loop) &&
        (!found || kinds[loop] == utils::IteratorType::parallel))
      found = loop;
  return found;
}

class Tracker {
public:
  Tracker(Builder &builder, ArrayRef<Sharding> shardings)
      : builder(builder), shardings(shardings) {
    for (const Sharding &sharding : shardings)
      if (sharding.tensor->value)
        (sharding.isOutput ? wanted : given)[sharding.tensor->value] =
            mark(sharding);
  }

  LogicalResult followInputs(Operation *op) {
    if (op->getNumResults() == 0)
      return success();
    Value result = op->getResult(0);
    if (auto constant = dyn_cast<arith::ConstantOp>(op)) {
      for (const Sharding &sharding : shardings)
        if (ElementsAttr weight = sharding.tensor->constant;
            weight && getStorage(weight) == getStorage(constant.getValue()))
          given[result] =
              reshape(mark(sharding), weight.getType(), result.getType());
    } else if (isa<tensor::CastOp, tensor::PadOp>(op)) {
      given[result] = given.lookup(op->getOperand(0));
    } else if (isa<tensor::CollapseShapeOp, tensor::ExpandShapeOp>(op)) {
      given[result] = reshape(given.lookup(op->getOperand(0)),
                              op->getOperand(0).getType(), result.getType());
    } else if (auto generic = dyn_cast<GenericOp>(op)) {
      Marks loops = markLoops(generic);
      for (OpOperand &init : generic.getDpsInitsMutable())
        given[generic.getTiedOpResult(&init)] = markOperand(init, loops);
      return attach(op, loops);
    } else if (auto scatter = dyn_cast<ScatterOp>(op)) {
      Marks dimensions = given.lookup(scatter.getDestination());
      for (Mark each : given.lookup(scatter.getUpdates()))
        if ((each.position = scatter.getUpdateDims()[each.position]) != -1)
          dimensions.push_back(each);
      return attach(op, given[result] = dimensions);
    }
    return success();
  }

  LogicalResult followOutputs(Operation *op) {
    Marks marks =
        op->getNumResults() ? wanted.lookup(op->getResult(0)) : Marks();
    if (marks.empty() || ShardGrid::get(op))
      return success();
    if (isa<tensor::CastOp, tensor::CollapseShapeOp, tensor::ExpandShapeOp>(op))
      wanted[op->getOperand(0)] =
          isa<tensor::CastOp>(op) ? marks
                                  : reshape(marks, op->getResult(0).getType(),
                                            op->getOperand(0).getType());
    if (auto generic = dyn_cast<GenericOp>(op)) {
      marks = markLoops(*generic.getDpsInitOperand(0), marks);
      for (OpOperand *input : generic.getDpsInputOperands())
        if (generic.getNumReductionLoops() == 0)
          wanted[input->get()] = markOperand(*input, marks);
    }
    return isa<GenericOp, ScatterOp>(op) ? attach(op, marks) : success();
  }

  /// The devices that have the one shard of each tensor that is not cut.
  FailureOr<uint64_t> findReplicaHolders() {
    uint64_t common = UINT64_MAX;
    const Sharding *last = nullptr;
    for (const Sharding &sharding : shardings) {
      if (!sharding.axes.empty())
        continue;
      if ((common &= sharding.holders.front()) == 0)
        return refuse(*last, sharding, "have no device in common");
      last = &sharding;
    }
    return common;
  }

private:
  LogicalResult refuse(const Sharding &x, const Sharding &y, StringRef what) {
    return builder.error() << "the shardings of " << x.name << " and " << y.name
                           << " " << what;
  }

  static Marks markLoops(OpOperand &operand, const Marks &dimensions) {
    auto op = cast<GenericOp>(operand.getOwner());
    Marks loops;
    for (Mark each : dimensions)
      if (std::optional<int64_t> loop = findLoop(
              op, op.getMatchingIndexingMap(&operand).getResult(each.position)))
        loops.push_back({*loop, each.sharding, each.axis});
    return loops;
  }

  /// Positions past the loops are dimensions of what a gather reads.
  Marks markLoops(GenericOp op) {
    Marks loops;
    for (OpOperand &operand : op->getOpOperands())
      llvm::append_range(loops,
                         markLoops(operand, given.lookup(operand.get())));
    op.walk([&](tensor::ExtractOp read) {
      Value source = read.getTensor();
      // A weight or a cast may stand in the body.
      if (op->isProperAncestor(source.getParentBlock()->getParentOp()) ||
          source.getParentBlock() == op.getBody())
        (void)followInputs(source.getDefiningOp());
      for (Mark each : given.lookup(source)) {
        auto counter =
            read.getIndices()[each.position].getDefiningOp<linalg::IndexOp>();
        each.position = counter ? static_cast<int64_t>(counter.getDim())
                                : op.getNumLoops() + each.position;
        loops.push_back(each);
      }
    });
    return loops;
  }

  static Marks markOperand(OpOperand &operand, const Marks &loops) {
    AffineMap map =
        cast<GenericOp>(operand.getOwner()).getMatchingIndexingMap(&operand);
    Marks dimensions;
    for (Mark each : loops)
      if (std::optional<unsigned> dimension = map.getResultPosition(
              getAffineDimExpr(each.position, map.getContext())))
        dimensions.push_back({*dimension, each.sharding, each.axis});
    return dimensions;
  }

  /// The devices with a shard that has the part `cell` gives for each mark.
  static uint64_t findHolders(const Sharding &sharding, const Marks &marks,
                              const std::map<int64_t, int64_t> &cell) {
    uint64_t holders = 0;
    for (auto [shard, devices] : llvm::enumerate(sharding.holders)) {
      bool matches = true;
      auto rest = static_cast<int64_t>(shard);
      for (size_t axis = sharding.axes.size(); axis-- > 0;) {
        int64_t parts = sharding.axes[axis].second;
        for (Mark each : marks)
          if (each.sharding == &sharding && each.axis == axis)
            matches &= cell.at(each.position) == rest % parts;
        rest /= parts;
      }
      holders |= matches ? devices : 0;
    }
    return holders;
  }

  LogicalResult attach(Operation *op, const Marks &all) {
    // An axis cuts only one loop, even if its tensor is read twice.
    Marks marks;
    std::map<int64_t, Mark> axes;
    for (Mark each : all) {
      if (llvm::any_of(marks, [&](Mark other) {
            return other.sharding == each.sharding && other.axis == each.axis;
          }))
        continue;
      marks.push_back(each);
      Mark first = axes.try_emplace(each.position, each).first->second;
      if (first.getParts() != each.getParts())
        return refuse(
            *first.sharding, *each.sharding,
            "cut the same dimension into different numbers of shards");
    }
    if (marks.empty())
      return success();

    ShardGrid grid;
    int64_t cells = 1;
    auto generic = dyn_cast<GenericOp>(op);
    int64_t loops = generic ? generic.getNumLoops() : INT64_MAX;
    for (const auto &[position, first] : axes) {
      grid.axes.push_back(
          {position < loops ? builder.ir.getAffineDimExpr(position)
                            : builder.ir.getAffineSymbolExpr(position - loops),
           first.getParts()});
      if ((cells *= first.getParts()) > std::numeric_limits<uint64_t>::digits)
        return builder.error() << "the shardings cut it into too many pieces";
    }
    for (int64_t flat = 0; flat < cells; ++flat) {
      std::map<int64_t, int64_t> cell;
      int64_t rest = flat;
      for (const auto &[position, first] : llvm::reverse(axes)) {
        cell[position] = rest % first.getParts();
        rest /= first.getParts();
      }
      uint64_t common = UINT64_MAX;
      for (Mark each : marks)
        if ((common &= findHolders(*each.sharding, marks, cell)) == 0)
          return refuse(*marks.front().sharding, *each.sharding,
                        "put shards that belong together on different devices");
      grid.devices.push_back(std::countr_zero(common));
    }
    grid.attach(op);
    return success();
  }

  Builder &builder;
  ArrayRef<Sharding> shardings;
  DenseMap<Value, Marks> given;
  DenseMap<Value, Marks> wanted;
};

} // namespace

void pinOps(ArrayRef<Operation *> ops, int64_t device) {
  // Views go with what they feed, or they would hide weights from fusion.
  for (Operation *op : ops)
    if (!mayVanish(op))
      pinAsAnnotated(op, device);
}

LogicalResult shardOps(Builder &builder, ArrayRef<Sharding> shardings,
                       ArrayRef<Operation *> ops) {
  Tracker tracker(builder, shardings);
  if (llvm::all_of(shardings,
                   [](const Sharding &each) { return each.axes.empty(); })) {
    FailureOr<uint64_t> holders = tracker.findReplicaHolders();
    if (succeeded(holders))
      pinOps(ops, std::countr_zero(*holders));
    return holders;
  }
  for (Operation *op : ops)
    if (failed(tracker.followInputs(op)))
      return failure();
  for (Operation *op : llvm::reverse(ops))
    if (failed(tracker.followOutputs(op)))
      return failure();
  return success();
}

} // namespace tercet::frontend
