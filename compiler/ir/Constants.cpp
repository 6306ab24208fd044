#include "compiler/ir/Constants.h"

#include "compiler/ir/Program.h"

#include "mlir/IR/AsmState.h"
#include "mlir/IR/DialectResourceBlobManager.h"

using namespace mlir;

namespace tercet {

static bool isPacked(ShapedType type) {
  return getStorageBits(type.getElementType()) == 4;
}

uint64_t getStorageBytes(ElementsAttr constant) {
  return countStaticBytes(constant.getShapedType().getShape(),
                          constant.getElementType())
      .value_or(UINT64_MAX);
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
  if (isPacked(dense.getType())) {
    storage.assign(bytes, 0);
    ArrayRef<char> raw = dense.getRawData();
    for (int64_t i = 0; i < dense.getNumElements(); ++i)
      setNibble(storage, i, raw[dense.isSplat() ? 0 : i]);
    return storage;
  }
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

ElementsAttr createConstant(ShapedType type, std::span<const char> bytes) {
  constexpr size_t kAlignment = 16;
  return DenseResourceElementsAttr::get(
      type, "weight",
      HeapAsmResourceBlob::allocateAndCopyWithAlign(
          {bytes.data(), bytes.size()}, kAlignment));
}

DenseElementsAttr toDense(ElementsAttr constant) {
  if (auto dense = dyn_cast<DenseElementsAttr>(constant))
    return dense;
  return readDense(constant.getShapedType(),
                   cast<DenseResourceElementsAttr>(constant).getData());
}

DenseElementsAttr readDense(ShapedType type, ArrayRef<char> bytes) {
  if (type.getElementType().isInteger(1))
    return DenseElementsAttr::get(type, SmallVector<bool>(bytes));
  if (!isPacked(type))
    return DenseElementsAttr::getFromRawBuffer(type, bytes);
  std::vector<char> unpacked(type.getNumElements());
  for (auto [position, element] : llvm::enumerate(unpacked))
    element = static_cast<char>(getNibble(bytes, position));
  return DenseElementsAttr::getFromRawBuffer(type, unpacked);
}

ElementsAttr reshapeConstant(ElementsAttr constant, ShapedType type) {
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(constant))
    return DenseResourceElementsAttr::get(type, resource.getRawHandle());
  return cast<DenseElementsAttr>(constant).reshape(type);
}

} // namespace tercet
