#include "compiler/ir/Constants.h"

#include "compiler/ir/Gather.h"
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
    return isLazy(constant) ||
           resource.getData().size() == getStorageBytes(constant);
  return isa<DenseIntOrFPElementsAttr>(constant);
}

Bytes getBufferContents(ElementsAttr constant) {
  if (isLazy(constant))
    return computeLazy(constant);
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(constant))
    return {resource.getData()};
  std::vector<char> storage;
  auto dense = cast<DenseElementsAttr>(constant);
  uint64_t bytes = getStorageBytes(constant);
  if (isPacked(dense.getType())) {
    storage.assign(bytes, 0);
    ArrayRef<char> raw = dense.getRawData();
    for (int64_t i = 0; i < dense.getNumElements(); ++i)
      setNibble(storage, i, raw[dense.isSplat() ? 0 : i]);
    return Bytes::own(std::move(storage));
  }
  if (!dense.getElementType().isInteger(1) &&
      dense.getRawData().size() == bytes)
    return {dense.getRawData()};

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
  return Bytes::own(std::move(storage));
}

ElementsAttr createConstant(ShapedType type, std::span<const char> bytes) {
  constexpr size_t kAlignment = 16;
  return DenseResourceElementsAttr::get(
      type, "weight",
      HeapAsmResourceBlob::allocateAndCopyWithAlign(
          {bytes.data(), bytes.size()}, kAlignment));
}

ElementsAttr borrowConstant(ShapedType type, StringRef name,
                            const Bytes &bytes) {
  // Constants up to this size are attributes, which folding can look into.
  constexpr size_t kMaxDenseBytes = 1024, kAlignment = 16;
  ArrayRef<char> data(bytes.data.data(), bytes.data.size());
  if (type.getElementType().isInteger(1) || data.size() <= kMaxDenseBytes)
    return readDense(type, data);
  // Whatever reads a constant copies its elements out, at any alignment.
  return DenseResourceElementsAttr::get(
      type, name,
      bytes.owner
          ? UnmanagedAsmResourceBlob::allocateWithAlign(
                data, /*align=*/1,
                [owner = bytes.owner](void *, size_t, size_t) {})
          : HeapAsmResourceBlob::allocateAndCopyWithAlign(data, kAlignment));
}

DenseElementsAttr toDense(ElementsAttr constant) {
  if (auto dense = dyn_cast<DenseElementsAttr>(constant))
    return dense;
  Bytes bytes = getBufferContents(constant);
  return readDense(constant.getShapedType(),
                   {bytes.data.data(), bytes.data.size()});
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

ElementsAttr gatherConstant(ElementsAttr constant, AffineMap map,
                            ArrayRef<int64_t> shape) {
  ShapedType type = constant.getShapedType().clone(shape);
  Gather gather(constant.getShapedType(), map, shape);
  if (!gather.staysWithinSource())
    return {};
  if (auto splat = dyn_cast<SplatElementsAttr>(constant))
    return splat.resizeSplat(type);
  if (type.getNumElements() > kMostSmallElements.get(type.getContext())) {
    auto resource = dyn_cast<DenseResourceElementsAttr>(constant);
    return getLazyParameter(
        ArrayAttr::get(type.getContext(), {constant, AffineMapAttr::get(map),
                                           TypeAttr::get(type)}),
        type,
        (resource ? resource.getRawHandle().getKey() : "constant") + ".view",
        [constant, gather] {
          Bytes source = isLazy(constant)
                             ? computeLazy(constant, /*keeps=*/true)
                             : getBufferContents(constant);
          return Bytes::own(gather.run(source.data));
        });
  }
  std::vector<char> to = gather.run(getBufferContents(constant).data);
  // MLIR's own form has other widths for these.
  int64_t bits = getStorageBits(type.getElementType());
  if (bits == 4 || (type.getElementType().isInteger() &&
                    type.getElementTypeBitWidth() != bits))
    return createConstant(type, to);
  return DenseElementsAttr::getFromRawBuffer(type, to);
}

} // namespace tercet
