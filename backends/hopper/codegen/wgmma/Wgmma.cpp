#include "backends/hopper/codegen/wgmma/Wgmma.h"

#include "compiler/ir/Ops.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tercet::hopper {

Values getElements(Builder &b, Value vector) {
  Values elements;
  for (int64_t i = 0; i < cast<VectorType>(vector.getType()).getNumElements();
       ++i)
    elements.push_back(b.createOrFold<vector::ExtractOp>(vector, i));
  return elements;
}

Value makeVector(Builder &b, ValueRange elements) {
  return b.create<vector::FromElementsOp>(
      VectorType::get(std::ssize(elements), elements[0].getType()), elements);
}

Value makeZeros(Builder &b, Type type) {
  return b.create<arith::ConstantOp>(b.getZeroAttr(type));
}

void fence(Builder &b) { emitPtx(b, "wgmma.fence.sync.aligned;"); }
void commit(Builder &b) { emitPtx(b, "wgmma.commit_group.sync.aligned;"); }
void waitUntilOnly(Builder &b, int groups) {
  emitPtx(b, "wgmma.wait_group.sync.aligned " + Twine(groups) + ";");
}

/// It counts in units of 16 bytes. Its offsets lead from one box to the next,
/// and from 8 rows of a box to the next 8.
Value describeMatrix(Builder &b, Bits address, int64_t offset, int64_t rowBytes,
                     std::optional<int64_t> boxBytes) {
  uint64_t swizzle = rowBytes == 128 ? 1 : rowBytes == 64 ? 2 : 3;
  Bits low = ((address & 0x3FFFF) >> 4) +
             (offset / 16 | boxBytes.value_or(16) / 16 << 16);
  return makeVector(
      b, Value(low.resize(64) | (swizzle << 62 | 8 * rowBytes / 16 << 32)));
}

Value pin(Builder &b, Value operand) {
  if (getElementTypeOrSelf(operand).isInteger(64))
    return operand;
  return makeVector(
      b, llvm::map_to_vector(getElements(b, operand), [&](Value word) {
        return emitPtx(b, "mov.b32 $0, $1;", word, word.getType())[0];
      }));
}

Value startWgmma(Builder &b, WgmmaAttr descriptor, Value left, Value right,
                 Value sums) {
  Attribute asItIs = b.getI64ArrayAttr(0);
  return b.create<TileOp>(sums.getType(), descriptor, Values{left, right}, sums,
                          b.getArrayAttr({asItIs, asItIs}));
}

Value drain(Builder &b, Value sums) {
  return makeVector(b, emitUpdate(b, "wgmma.wait_group.sync.aligned 0;",
                                  getElements(b, sums)));
}

void setRegisters(Builder &b, const char *direction, int64_t count) {
  emitPtx(b, Twine("setmaxnreg.") + direction + ".sync.aligned.u32 " +
                 Twine(count) + ";");
}

} // namespace tercet::hopper
