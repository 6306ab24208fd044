#include "backends/hopper/codegen/layouts/Registers.h"

#include "backends/hopper/codegen/layouts/Addresses.h"
#include "backends/hopper/codegen/layouts/PackedArithmetic.h"
#include "compiler/codegen/KernelInterface.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tercet::hopper {

using gpu::LinearMap;

static int64_t countPerWord(Type type) {
  return 32 / type.getIntOrFloatBitWidth();
}

static LinearMap getSlotsOfPlaces(ReadOp op) {
  return LinearMap(op.getSlots()).after(LayoutAttr::of(op).getPlaceMap());
}

int64_t Registers::getVaryingBits(Value tile) {
  if (!isa<TensorType>(tile.getType()))
    return 0;
  if (auto found = varyingBits.find(tile); found != varyingBits.end())
    return found->second;
  int64_t bits = 0;
  if (auto op = tile.getDefiningOp<ReadOp>())
    bits = getSlotsOfPlaces(op).getInputBits();
  if (auto op = tile.getDefiningOp<AssembleOp>())
    bits = LinearMap(op.getPlaces()).getInputBits();
  for (Value operand : tile.getDefiningOp()->getOperands())
    bits |= getVaryingBits(operand);
  return varyingBits[tile] = bits;
}

Value Registers::remember(Key key, function_ref<Value()> build) {
  Value tile = std::get<Value>(key);
  std::get<int64_t>(key) &= getVaryingBits(tile);
  if (Value found = built.lookup(key))
    return found;
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPoint(
      tile.getParentBlock()->findAncestorOpInBlock(*b.getInsertionPoint()));
  Value value = build();
  return built[key] = value;
}

Field Registers::read(ReadOp op, int64_t place) {
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPoint(op);
  auto bits = static_cast<int64_t>(op.getBits());
  SlotAccesses accesses(
      b, op.getAddress(), bits, getSlotsOfPlaces(op),
      LinearMap(op.getSlots()).after(LayoutAttr::of(op).getThreadMap()));
  int64_t slot = accesses.getSlot(place), within = slot % accesses.getRun();
  Values &words = loaded[{op, slot - within}];
  if (words.empty())
    words = accesses.load(slot);
  return {Bits(b, words[within * bits / 32]), within * bits % 32};
}

Field Registers::gather(ReadOp op, int64_t first, int64_t count) {
  SmallVector<Field> fields;
  for (int64_t place = first; place < first + count; ++place)
    fields.push_back(read(op, place));
  return gatherFields(b, fields);
}

Value Registers::getElement(Value tile, int64_t place) {
  if (!isa<TensorType>(tile.getType()))
    return tile;
  return remember({tile, place, Type(), 0}, [&]() -> Value {
    Operation *op = tile.getDefiningOp();
    Type element = getElementTypeOrSelf(tile);
    if (isa<tensor::SplatOp>(op))
      return op->getOperand(0);
    if (auto source = dyn_cast<AssembleOp>(op))
      return source.getElements()[LinearMap(source.getPlaces())(place)];
    if (auto source = dyn_cast<ReadOp>(op)) {
      auto [word, bit] = read(source, place);
      return fromStorage(
          b,
          (word >> bit).resize(getStorageType(element).getIntOrFloatBitWidth()),
          element);
    }
    Values operands =
        llvm::map_to_vector(op->getOperands(), [&](Value operand) {
          return getElement(operand, place);
        });
    Operation *scalar = b.clone(*op);
    scalar->setOperands(operands);
    for (Value result : scalar->getResults())
      result.setType(getElementTypeOrSelf(result));
    return scalar->getResult(cast<OpResult>(tile).getResultNumber());
  });
}

Value Registers::getWord(Value tile, int64_t first) {
  return getPacked({tile}, first, getElementTypeOrSelf(tile));
}

Bits Registers::getPacked(Number number, int64_t first, Type type) {
  number = sets.skipConversions(number);
  return {b, remember({number.value, first, type, number.isUnsigned}, [&] {
            Value packed = tryPacked(number, first, type);
            return packed ? packed : packEach(number, first, type);
          })};
}

Value Registers::tryPacked(Number number, int64_t first, Type type) {
  Operation *op = number.value.getDefiningOp();
  Type element = getElementTypeOrSelf(number.value);
  int64_t count = countPerWord(type);
  if (count == 1 || getVaryingBits(number.value) % count == 0)
    return {};
  if (auto source = dyn_cast<ReadOp>(op)) {
    if (!canUnpack(element, type))
      return {};
    bool mayBeNaN = llvm::any_of(op->getUsers(), [](Operation *user) {
      auto extension = dyn_cast<arith::ExtFOp>(user);
      return !extension ||
             extension.getFastmath() != arith::FastMathFlags::nnan;
    });
    return unpack(b, gather(source, first, count), element, number.isUnsigned,
                  mayBeNaN, type);
  }
  if (type.isInteger()) {
    // The low byte of an integer is the same whichever way it is read.
    if (isa<arith::TruncIOp>(op) && element.getIntOrFloatBitWidth() >= 8)
      return getPacked({op->getOperand(0)}, first, type);
    std::optional<ValueSet> exact = sets.getExactResult(op);
    return exact && exact->fits(element, number.isUnsigned)
               ? tryArithmetic(op, first, type)
               : Value();
  }
  if (count != 2)
    return {};
  // A packed op rounds its exact result once. To round it to f32 first would
  // change nothing, for operands of 16 bits.
  if (isa<arith::TruncFOp>(op) && element == type &&
      getElementTypeOrSelf(op->getOperand(0)).isF32())
    return tryArithmetic(op->getOperand(0).getDefiningOp(), first, type);
  std::optional<ValueSet> exact = sets.getExactResult(op);
  if (element == type || element.isF32() ||
      (exact && exact->fits(element, number.isUnsigned)))
    return tryArithmetic(op, first, type);
  return {};
}

Value Registers::tryArithmetic(Operation *op, int64_t first, Type type) {
  Type holder = type.isInteger() ? b.getI32Type() : type;
  if (!canCombine(op, type) ||
      !llvm::all_of(op->getOperands(), [&](Value operand) {
        return sets.get({operand}).fits(holder);
      }))
    return {};
  Bits x = getPacked({op->getOperand(0)}, first, type);
  Bits y = getPacked({op->getOperand(1)}, first, type);
  return combine(b, op, x, y, type);
}

Value Registers::packEach(Number number, int64_t first, Type type) {
  int64_t count = countPerWord(type);
  auto convert = [&](int64_t place) {
    return convertExactly(
        b, {getElement(number.value, place), number.isUnsigned}, type);
  };
  // One instruction rounds two floats and packs them.
  auto rounding = number.value.getDefiningOp<arith::TruncFOp>();
  if (rounding && count == 2 && getElementTypeOrSelf(number.value) == type &&
      getElementTypeOrSelf(rounding.getIn()).isF32())
    return compute(b, "cvt.rn" + spellPair(type) + ".f32",
                   Values{getElement(rounding.getIn(), first + 1),
                          getElement(rounding.getIn(), first)});
  Bits word = toInt32(b, 0);
  for (int64_t i = 0; i < count; ++i)
    word =
        word | Value(Bits(b, convert(first + i)).resize(32) << i * 32 / count);
  return word;
}

} // namespace tercet::hopper
