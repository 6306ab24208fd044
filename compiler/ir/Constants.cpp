#include "compiler/ir/Constants.h"

#include "compiler/ir/Program.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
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

static int64_t evaluate(AffineExpr expr, ArrayRef<int64_t> point) {
  if (auto dim = dyn_cast<AffineDimExpr>(expr))
    return point[dim.getPosition()];
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return constant.getValue();
  int64_t left = evaluate(cast<AffineBinaryOpExpr>(expr).getLHS(), point);
  int64_t right = evaluate(cast<AffineBinaryOpExpr>(expr).getRHS(), point);
  switch (expr.getKind()) {
  case AffineExprKind::Add:
    return left + right;
  case AffineExprKind::Mul:
    return left * right;
  case AffineExprKind::FloorDiv:
    return llvm::divideFloorSigned(left, right);
  case AffineExprKind::CeilDiv:
    return llvm::divideCeilSigned(left, right);
  default:
    return llvm::mod(left, right);
  }
}

ElementsAttr gatherConstant(ElementsAttr constant, AffineMap map,
                            ArrayRef<int64_t> shape) {
  ShapedType type = constant.getShapedType().clone(shape);
  AffineExpr position = getAffineConstantExpr(0, map.getContext());
  for (auto [index, stride] :
       llvm::zip_equal(map.getResults(),
                       computeStrides(constant.getShapedType().getShape())))
    position = position + index * stride;
  // Each term that depends on one index alone is looked up in a table.
  SmallVector<std::vector<int64_t>> tables;
  for (int64_t size : shape)
    tables.emplace_back(size);
  SmallVector<AffineExpr> pending = {position};
  SmallVector<AffineExpr> mixed;
  SmallVector<int64_t> point(shape.size());
  while (!pending.empty()) {
    AffineExpr term = pending.pop_back_val();
    llvm::SmallBitVector used =
        ~getUnusedDimsBitVector(AffineMap::get(shape.size(), 0, term));
    if (used.count() == 1) {
      int64_t &index = point[used.find_first()];
      for (index = 0; index < shape[used.find_first()]; ++index)
        tables[used.find_first()][index] += evaluate(term, point);
      index = 0;
    } else if (term.getKind() == AffineExprKind::Add) {
      auto sum = cast<AffineBinaryOpExpr>(term);
      pending.append({sum.getLHS(), sum.getRHS()});
    } else {
      mixed.push_back(term);
    }
  }

  int64_t bits = getStorageBits(type.getElementType());
  int64_t available = constant.getNumElements();
  std::vector<char> storage;
  std::span<const char> from = getBufferContents(constant, storage);
  std::vector<char> to(llvm::divideCeil(type.getNumElements() * bits, 8));
  for (int64_t flat = 0, count = type.getNumElements(); flat < count; ++flat) {
    int64_t source = 0;
    for (size_t dimension = 0; dimension < point.size(); ++dimension)
      source += tables[dimension][point[dimension]];
    for (AffineExpr term : mixed)
      source += evaluate(term, point);
    if (source < 0 || source >= available)
      return {};
    if (bits == 4)
      setNibble(to, flat, getNibble(from, source));
    else
      std::memcpy(&to[flat * bits / 8], &from[source * bits / 8], bits / 8);
    for (size_t dimension = point.size();
         dimension-- > 0 && ++point[dimension] == shape[dimension];)
      point[dimension] = 0;
  }
  // MLIR's own form has other widths for these.
  if (bits == 4 || (type.getElementType().isInteger() &&
                    type.getElementTypeBitWidth() != bits))
    return createConstant(type, to);
  return DenseElementsAttr::getFromRawBuffer(type, to);
}

} // namespace tercet
