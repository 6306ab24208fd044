#include "compiler/ir/Ops.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

#include "compiler/ir/TileInterfaces.cpp.inc"

namespace tercet {

SmallVector<int64_t> TileOp::getInputPerm(size_t input) {
  return extractFromIntegerArrayAttr<int64_t>(getInputPerms()[input]);
}

SmallVector<SmallVector<int64_t>> TileOp::getOperandDims() {
  SmallVector<SmallVector<int64_t>> dims = getDescriptor().getOperandDims();
  for (size_t input = 0; input < getInputs().size(); ++input)
    applyPermutationToVector(dims[input], getInputPerm(input));
  return dims;
}

SmallVector<int64_t> TileOp::getShape() {
  SmallVector<int64_t> shape = getDescriptor().getNativeShape();
  for (auto [dims, type] : llvm::zip(getOperandDims(), getOperandTypes()))
    for (auto [dim, size] : llvm::zip(dims, cast<VectorType>(type).getShape()))
      shape[dim] = size;
  return shape;
}

LogicalResult TileOp::inferReturnTypes(MLIRContext *, std::optional<Location>,
                                       Adaptor adaptor,
                                       SmallVectorImpl<Type> &types) {
  types.push_back(adaptor.getAccumulator().getType());
  return success();
}

LogicalResult TileOp::verify() {
  SmallVector<SmallVector<int64_t>> native = getDescriptor().getOperandDims();
  if (native.size() != getNumOperands())
    return emitOpError("has a descriptor that takes ")
           << native.size() - 1 << " inputs";
  if (getInputPerms().size() != getInputs().size())
    return emitOpError("needs one permutation for each input");
  for (size_t input = 0; input < getInputs().size(); ++input) {
    SmallVector<int64_t> perm = getInputPerm(input);
    SmallVector<int64_t> all =
        llvm::to_vector(llvm::seq(static_cast<int64_t>(native[input].size())));
    if (!std::ranges::is_permutation(perm, all))
      return emitOpError("has an invalid permutation for input ") << input;
  }

  SmallVector<int64_t> shape = getShape();
  for (auto [position, dims, element, type] :
       llvm::enumerate(getOperandDims(), getDescriptor().getElementTypes(),
                       getOperandTypes())) {
    auto expected = VectorType::get(
        llvm::map_to_vector(dims, [&](int64_t dim) { return shape[dim]; }),
        element);
    if (type != expected)
      return emitOpError("needs operand ") << position << " to be " << expected;
  }
  for (auto [size, step] : llvm::zip(shape, getDescriptor().getNativeShape()))
    if (step < 1 || size % step != 0)
      return emitOpError("is not a whole number of instructions");
  return success();
}

} // namespace tercet
