#include "compiler/frontend/builder/Tensor.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/BuiltinTypes.h"

using namespace mlir;

namespace tercet::frontend {

Tensor Tensor::ofConstant(ElementsAttr constant, Type type) {
  ArrayRef<int64_t> sizes = constant.getShapedType().getShape();
  Tensor tensor{.type = type,
                .shape = Exprs(sizes.begin(), sizes.end()),
                .constant = constant};
  auto integers = dyn_cast<DenseIntElementsAttr>(constant);
  if (integers && fitsOnHost(type, tensor.shape))
    tensor.elements = llvm::map_to_vector(integers, [&](const APInt &value) {
      return Expr(type.isInteger(1) ? value.getBoolValue()
                                    : value.getSExtValue());
    });
  return tensor;
}

Tensor Tensor::ofElements(Type type, Exprs shape, Exprs elements) {
  return {
      .type = type, .shape = std::move(shape), .elements = std::move(elements)};
}

Tensor Tensor::ofSequence(MLIRContext *context, std::vector<Tensor> members) {
  Tensor sequence = ofNothing(context);
  sequence.members =
      std::make_shared<const std::vector<Tensor>>(std::move(members));
  return sequence;
}

Tensor Tensor::ofNothing(MLIRContext *context) {
  return {.type = NoneType::get(context)};
}

TypedAttr Tensor::getSplat() const {
  auto splat = dyn_cast_if_present<SplatElementsAttr>(constant);
  return splat && !splat.empty() ? splat.getSplatValue<TypedAttr>() : nullptr;
}

Type getSignless(Type type) {
  return type.isUnsignedInteger()
             ? IntegerType::get(type.getContext(), type.getIntOrFloatBitWidth())
             : type;
}

bool fitsOnHost(Type type, ArrayRef<Expr> shape) {
  auto isSmall = [](const Expr &size) {
    return size.getInt64().value_or(INT64_MAX) <= kMaxHostElements;
  };
  return (type.isSignlessInteger(64) || type.isSignlessInteger(32) ||
          type.isInteger(1)) &&
         llvm::all_of(shape, isSmall) && isSmall(symbolic::product(shape));
}

SmallVector<SmallVector<int64_t>> enumeratePositions(ArrayRef<Expr> shape) {
  SmallVector<SmallVector<int64_t>> positions;
  if (llvm::is_contained(shape, 0))
    return positions;
  auto sizes = llvm::map_to_vector(
      shape, [](const Expr &size) { return size.getInt64().value_or(0); });
  SmallVector<int64_t> strides = computeStrides(sizes);
  int64_t count = ShapedType::getNumElements(sizes);
  for (int64_t linear = 0; linear < count; ++linear)
    positions.push_back(delinearize(linear, strides));
  return positions;
}

Expr getElement(const Tensor &tensor, ArrayRef<int64_t> position) {
  int64_t linear = 0;
  for (auto [size, index] :
       llvm::zip_equal(tensor.shape, position.take_back(tensor.getRank())))
    if (size != 1)
      linear = linear * size.getInt64().value_or(0) + index;
  return tensor.elements.value()[linear];
}

} // namespace tercet::frontend
