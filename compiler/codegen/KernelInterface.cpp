#include "compiler/codegen/KernelInterface.h"

#include "compiler/codegen/Bits.h"
#include "compiler/ir/Generics.h"
#include "compiler/ir/Kernel.h"
#include "compiler/ir/Program.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace tercet {

BlockArgument getTiedArgument(Value result) {
  OpOperand *updated = getUpdatedOperand(cast<OpResult>(result));
  return updated ? cast<BlockArgument>(updated->get()) : BlockArgument();
}

bool isWeight(Value tensor) {
  auto argument = dyn_cast<BlockArgument>(tensor);
  return argument && cast<func::FuncOp>(argument.getOwner()->getParentOp())
                         .getArgAttr(argument.getArgNumber(), kWeightAttr);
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
  int64_t bits = std::max<int64_t>(getStorageBits(element), 8);
  return isa<FloatType>(element) && bits > 8
             ? element
             : IntegerType::get(element.getContext(), bits);
}

/// Zero-extends or truncates the encoding of `value` to `element`.
static Value castBits(Builder &b, Value value, Type element) {
  Type from = getElementTypeOrSelf(value);
  if (from == element)
    return value;
  if (from.isIndex() || element.isIndex())
    return b.createOrFold<arith::IndexCastOp>(
        withElement(value.getType(), element), value);
  return Bits(b, value).resize(element.getIntOrFloatBitWidth()).as(element);
}

Value toStorage(Builder &b, Value value) {
  return castBits(b, value, getStorageType(getElementTypeOrSelf(value)));
}

Value fromStorage(Builder &b, Value stored, Type element) {
  if (!element.isInteger(1))
    return castBits(b, stored, element);
  Value zero = b.create<arith::ConstantOp>(b.getZeroAttr(stored.getType()));
  return b.create<arith::CmpIOp>(arith::CmpIPredicate::ne, stored, zero);
}

Value toWord(Builder &b, Value scalar) {
  return castBits(b, scalar, b.getI64Type());
}

Value fromWord(Builder &b, Value word, Type type) {
  return castBits(b, word, type);
}

} // namespace tercet
