#include "compiler/codegen/KernelInterface.h"

#include "compiler/ir/Generics.h"
#include "compiler/ir/Program.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace tercet {

BlockArgument getTiedArgument(Value result) {
  OpOperand *updated = getUpdatedOperand(cast<OpResult>(result));
  return updated ? cast<BlockArgument>(updated->get()) : BlockArgument();
}

Values getBufferTensors(func::FuncOp kernel) {
  Values tensors;
  for (Value argument : kernel.getArguments())
    if (isa<TensorType>(argument.getType()))
      tensors.push_back(argument);
  for (Value result : kernel.front().getTerminator()->getOperands())
    if (!getTiedArgument(result))
      tensors.push_back(result);
  return tensors;
}

int64_t countWords(func::FuncOp kernel) {
  size_t words = 0;
  for (Type type : kernel.getArgumentTypes()) {
    auto tensor = dyn_cast<RankedTensorType>(type);
    words += tensor ? tensor.getNumDynamicDims() : 1;
  }
  return static_cast<int64_t>(words);
}

Type getStorageType(Type element) {
  return isa<FloatType>(element)
             ? element
             : IntegerType::get(element.getContext(), getStorageBits(element));
}

/// Zero-extends or truncates to `element`.
static Value castInteger(Builder &b, Value value, Type element) {
  Type from = getElementTypeOrSelf(value);
  if (from == element)
    return value;
  auto vector = dyn_cast<VectorType>(value.getType());
  Type to = vector ? vector.clone(element) : element;
  if (from.isIndex() || element.isIndex())
    return b.createOrFold<arith::IndexCastOp>(to, value);
  if (from.getIntOrFloatBitWidth() < element.getIntOrFloatBitWidth())
    return b.createOrFold<arith::ExtUIOp>(to, value);
  return b.createOrFold<arith::TruncIOp>(to, value);
}

Value toStorage(Builder &b, Value value) {
  return castInteger(b, value, getStorageType(getElementTypeOrSelf(value)));
}

Value fromStorage(Builder &b, Value stored, Type element) {
  if (!element.isInteger(1))
    return castInteger(b, stored, element);
  Value zero = b.create<arith::ConstantOp>(b.getZeroAttr(stored.getType()));
  return b.create<arith::CmpIOp>(arith::CmpIPredicate::ne, stored, zero);
}

Value toWord(Builder &b, Value scalar) {
  if (auto type = dyn_cast<FloatType>(scalar.getType()))
    scalar =
        b.create<arith::BitcastOp>(b.getIntegerType(type.getWidth()), scalar);
  return castInteger(b, scalar, b.getI64Type());
}

Value fromWord(Builder &b, Value word, Type type) {
  if (!isa<FloatType>(type))
    return castInteger(b, word, type);
  return b.create<arith::BitcastOp>(
      type,
      castInteger(b, word, b.getIntegerType(type.getIntOrFloatBitWidth())));
}

} // namespace tercet
