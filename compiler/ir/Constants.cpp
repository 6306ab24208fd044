#include "compiler/ir/Constants.h"

#include "compiler/ir/Program.h"

#include "mlir/IR/DialectResourceBlobManager.h"

using namespace mlir;

namespace tercet {

uint64_t getStorageBytes(ElementsAttr constant) {
  return constant.getNumElements() *
         (getStorageBits(constant.getElementType()) / 8);
}

bool hasContents(ElementsAttr constant) {
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(constant))
    return resource.getData().size() == getStorageBytes(constant);
  return isa<DenseIntOrFPElementsAttr>(constant);
}

std::span<const char> getBufferContents(ElementsAttr constant,
                                        std::vector<char> &storage) {
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(constant))
    return resource.getData();
  auto dense = cast<DenseElementsAttr>(constant);
  uint64_t bytes = getStorageBytes(constant);
  if (!dense.getElementType().isInteger(1) &&
      dense.getRawData().size() == bytes)
    return dense.getRawData();

  // Splats, and integers that MLIR packs more tightly than buffers do.
  int64_t width = getStorageBits(dense.getElementType()) / 8;
  storage.assign(bytes, 0);
  char *next = storage.data();
  auto append = [&](const APInt &bits) {
    std::memcpy(next, bits.zext(width * 8).getRawData(), width);
    next += width;
  };
  if (isa<FloatType>(dense.getElementType()))
    for (const APFloat &value : dense.getValues<APFloat>())
      append(value.bitcastToAPInt());
  else
    llvm::for_each(dense.getValues<APInt>(), append);
  return storage;
}

ElementsAttr reshapeConstant(ElementsAttr constant, ShapedType type) {
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(constant))
    return DenseResourceElementsAttr::get(type, resource.getRawHandle());
  return cast<DenseElementsAttr>(constant).reshape(type);
}

} // namespace tercet
