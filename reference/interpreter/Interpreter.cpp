#include "reference/interpreter/Interpreter.h"

#include "compiler/ir/KernelOps.h"
#include "compiler/ir/Program.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tercet::reference {

ScalarType getScalarType(Value value) {
  Type type = getElementTypeOrSelf(value);
  if (!isa<FloatType>(type))
    return {type.isIndex() ? 64
                           : static_cast<int>(type.getIntOrFloatBitWidth())};
  std::string name;
  llvm::raw_string_ostream(name) << type;
  const FloatFormat *format = FloatFormat::find(name);
  if (!format)
    refuse("the reference has no type ", name);
  return {format->width, format};
}

bool isPerElement(Operation *op) {
  while ((op = op->getParentOp()))
    if (isa<linalg::LinalgOp, tensor::GenerateOp, tensor::PadOp, ScatterOp>(op))
      return true;
  return false;
}

static std::string locate(Operation *op, const std::string &message) {
  return describeLocation(op->getLoc()) + ": " + message;
}

template <typename Action>
static auto blame(Operation *op, const Action &action) {
  try {
    return action();
  } catch (Refusal &refusal) {
    if (!std::exchange(refusal.isLocated, true))
      refusal.message = locate(op, refusal.message);
    throw;
  }
}

Interpreter::Slot &Interpreter::getSlot(const void *key) {
  Slot *&slot = slotsByKey[key];
  if (!slot)
    slot = &slots.emplace_back();
  return *slot;
}

Shape &Interpreter::getPoint(Operation *op) { return getSlot(op).point; }

std::vector<Scalar *> Interpreter::getScalars(ValueRange values) {
  std::vector<Scalar *> scalars;
  for (Value value : values)
    scalars.push_back(&getScalar(value));
  return scalars;
}

Step Interpreter::decode(Operation *op) {
  if (decodeFirst)
    if (Step step = decodeFirst(op))
      return step;
  for (auto *family : {decodeConstant, decodeScalarOp, decodeAffineOp,
                       decodeCheck, decodeControlFlow, decodeLinalgOp,
                       decodeTensorOp, decodeScatter, decodeDeviceOp})
    if (Step step = family(*this, op))
      return step;
  refuse("the reference has no op ", op->getName().getStringRef().str());
}

bool Interpreter::isLazy(Block *block) const {
  Operation *op = block->getParentOp();
  while (isKernelOp(op) || isa<scf::IfOp>(op))
    op = op->getParentOp();
  return laziness && isa<func::FuncOp>(op);
}

std::vector<Array> Interpreter::call(Block &body) {
  program = decode(body);
  program();
  std::vector<Array> results;
  for (Value result : body.back().getOperands())
    results.push_back(getArray(result));
  return results;
}

Step Interpreter::decode(Block &block, ArrayRef<Operation *> skipped) {
  // The arrays to let go of after each op. A lazy block may read any later.
  DenseMap<Operation *, SmallVector<Array *>> dying;
  SmallVector<Value> values(block.getArguments());
  for (Operation &op : block)
    llvm::append_range(values, op.getResults());
  for (Value value : values) {
    if (!isa<TensorType>(value.getType()) || isLazy(&block))
      continue;
    Operation *last = value.getDefiningOp();
    OpOperand *onlyUse = nullptr;
    for (OpOperand &use : value.getUses()) {
      Operation *user = block.findAncestorOpInBlock(*use.getOwner());
      if (user == last) {
        onlyUse = nullptr;
      } else if (!last || last->isBeforeInBlock(user)) {
        last = user;
        onlyUse = use.getOwner() == user ? &use : nullptr;
      }
    }
    lastUses.insert(onlyUse);
    dying[last].push_back(&getArray(value));
  }

  struct Entry {
    Operation *op;
    Step step;
    SmallVector<Array *> dying;
  };
  std::vector<Entry> entries;
  for (Operation &op : block.without_terminator())
    if (!llvm::is_contained(skipped, &op))
      entries.push_back(
          {&op, blame(&op, [&] { return decode(&op); }), dying.lookup(&op)});
  return [entries = std::move(entries)] {
    for (const Entry &entry : entries) {
      blame(entry.op, entry.step);
      for (Array *array : entry.dying)
        *array = {};
    }
  };
}

Step Interpreter::decodeAssignment(MutableArrayRef<OpOperand> from,
                                   ValueRange to) {
  std::vector<const Slot *> sources;
  std::vector<Slot *> targets;
  for (auto [operand, value] : llvm::zip_equal(from, to)) {
    sources.push_back(
        isa<TensorType>(value.getType()) ? nullptr : &getSlot(operand.get()));
    targets.push_back(&getSlot(value));
  }
  return [this, from, sources, targets,
          staged = std::vector<Slot>(from.size())]() mutable {
    for (auto [operand, source, slot] : llvm::zip(from, sources, staged))
      if (source)
        slot.scalar = source->scalar;
      else
        slot.array = take(operand);
    for (auto [slot, target] : llvm::zip(staged, targets))
      *target = std::move(slot);
  };
}

Array Interpreter::take(OpOperand &operand) {
  Array &array = getArray(operand.get());
  return lastUses.contains(&operand) ? std::exchange(array, {}) : array;
}

void Interpreter::define(Value result, Array array) {
  for (auto [dimension, size] :
       llvm::enumerate(cast<ShapedType>(result.getType()).getShape()))
    if (!ShapedType::isDynamic(size))
      requireSize(absl::StrCat("dimension ", dimension), size,
                  array.getShape()[dimension]);
  if (onDefinition)
    onDefinition(result, array);
  getArray(result) = std::move(array);
}

void Interpreter::defineElements(Value result, Sizes shape,
                                 std::function<Scalar(Shape)> compute) {
  ScalarType type = getScalarType(result);
  if (isLazy(result.getParentBlock()))
    return define(result,
                  laziness->defer(type, std::move(shape), std::move(compute)));
  Array array(type, std::move(shape));
  int64_t offset = 0;
  forEachIndex(array.getShape(),
               [&](Shape index) { array.set(offset++, compute(index)); });
  define(result, std::move(array));
}

Int Interpreter::decide(const Scalar &value) {
  need(value);
  mayDiverge |= !value.isExact();
  return value.integer;
}

int64_t Interpreter::getSize(OpFoldResult size) {
  if (auto value = dyn_cast<Value>(size))
    return static_cast<int64_t>(decide(getScalar(value)));
  return cast<IntegerAttr>(cast<Attribute>(size)).getInt();
}

Sizes Interpreter::getSizes(ArrayRef<OpFoldResult> sizes) {
  Sizes values;
  for (OpFoldResult size : sizes)
    values.push_back(getSize(size));
  return values;
}

Scalar Interpreter::failIfNeeded(Operation *op, const std::string &message) {
  if (firstFailure.empty())
    firstFailure = locate(op, message);
  mayFail = true;
  return Scalar().loosen(State::Failed);
}

void Interpreter::need(const Scalar &value) const {
  if (value.state == State::Failed)
    throw Refusal{firstFailure, true};
}

} // namespace tercet::reference
