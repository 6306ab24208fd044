#include "compiler/ir/Parameters.h"
#include "reference/interpreter/Interpreter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/DialectResourceBlobManager.h"

using namespace mlir;

namespace tercet::reference {

static Scalar readScalar(ScalarType type, Attribute attribute) {
  if (auto real = dyn_cast<FloatAttr>(attribute))
    return Scalar::ofBits(type,
                          real.getValue().bitcastToAPInt().getZExtValue());
  APInt bits = cast<IntegerAttr>(attribute).getValue().sext(128);
  return Scalar::ofInteger(static_cast<Int>(UInt{bits.getRawData()[1]} << 64 |
                                            bits.getRawData()[0]));
}

/// The result may borrow from `made`.
static Array readArray(ScalarType type, ElementsAttr elements, Bytes &made) {
  Sizes shape = elements.getShapedType().getShape();
  if (isLazy(elements)) {
    made = computeLazy(elements);
    return Array::borrow(type, shape, made.data.data());
  }
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(elements))
    return Array::borrow(type, shape, resource.getData().data());
  auto dense = cast<DenseElementsAttr>(elements);
  if (!dense.isSplat() && type.width >= 8 && llvm::isPowerOf2_32(type.width))
    return Array::borrow(type, shape, dense.getRawData().data());
  Array array(type, shape);
  int64_t offset = 0;
  auto append = [&](const APInt &bits) {
    array.set(offset++, Scalar::ofBits(type, bits.getZExtValue()));
  };
  if (type.format)
    for (const APFloat &value : dense.getValues<APFloat>())
      append(value.bitcastToAPInt());
  else
    llvm::for_each(dense.getValues<APInt>(), append);
  return array;
}

Step decodeConstant(Interpreter &in, Operation *op) {
  auto constant = dyn_cast<arith::ConstantOp>(op);
  if (!constant)
    return {};
  ScalarType type = getScalarType(constant);
  if (auto elements = dyn_cast<ElementsAttr>(constant.getValue()))
    return [&result = in.getArray(constant), type, elements, made = Bytes(),
            array = std::optional<Array>()]() mutable {
      if (!array)
        array = readArray(type, elements, made);
      result = *array;
    };
  return [&result = in.getScalar(constant),
          value = readScalar(type, constant.getValue())] { result = value; };
}

} // namespace tercet::reference
