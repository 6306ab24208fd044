#include "compiler/codegen/Nibbles.h"

#include "compiler/codegen/Bits.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tercet {
namespace {

/// The byte that holds an element, and how far up in it the element is. The
/// address of a lane that is off may be negative.
std::pair<Value, Bits> locate(Builder &b, Value address) {
  Type type = address.getType();
  Bits word(b, b.createOrFold<arith::IndexCastOp>(
                   withElement(type, b.getI64Type()), address));
  return {
      b.createOrFold<arith::IndexCastOp>(type, Value(word.shiftRightSigned(1))),
      (word.resize(8) & 1) << 2};
}

/// Every other lane, from `first`.
Value takeAlternate(Builder &b, Value vector, int64_t first) {
  return b.create<vector::DeinterleaveOp>(vector).getResult(first);
}

void storeAtomically(Builder &b, Value memref, Value address, Value nibble) {
  auto [byte, shift] = locate(b, address);
  Bits place = (Bits(b, nibble) | 0xF) << shift;
  b.create<memref::AtomicRMWOp>(arith::AtomicRMWKind::andi, place ^ 0xFF,
                                memref, byte);
  b.create<memref::AtomicRMWOp>(arith::AtomicRMWKind::ori,
                                Bits(b, nibble) << shift, memref, byte);
}

} // namespace

Lanes loadNibbles(const LaneBuilder &lanes, Value memref, Lanes address) {
  Builder &b = lanes.b;
  TensorView bytes = TensorView::getDense(b, memref, b.getI8Type(), {});
  if (!address.isContiguous() || lanes.width < 4) {
    auto [byte, shift] =
        locate(b, address.isUniform() ? address.value : lanes.widen(address));
    return Value(Bits(b, lanes.load(bytes, byte).value) >> shift);
  }
  // The even lanes lie in consecutive bytes, and so do the odd ones.
  Values halves;
  auto [byte, shift] = locate(b, address.value);
  for (int64_t first : {0, 1}) {
    LaneBuilder half(b, lanes.width / 2,
                     lanes.mask ? takeAlternate(b, lanes.mask, first)
                                : Value());
    if (first == 1) {
      byte = Index(b, byte) +
             b.createOrFold<arith::AndIOp>(address.value, Index(b, 1));
      shift = shift ^ 4;
    }
    halves.push_back(Bits(b, half.load(bytes, half.count({b, byte})).value) >>
                     half.widen(Value(shift)));
  }
  return Value(b.create<vector::InterleaveOp>(halves[0], halves[1]));
}

void storeNibbles(const LaneBuilder &lanes, Value memref, Lanes address,
                  Value nibbles) {
  Builder &b = lanes.b;
  if (lanes.width == 1)
    return storeAtomically(b, memref, address.value, nibbles);

  auto storeEach = [&] {
    Value addresses = lanes.widen(address);
    forRange(b, 0, lanes.width, 1, [&](Index lane) {
      auto at = [&](Value vector) -> Value {
        return b.create<vector::ExtractOp>(vector, lane.getFoldResult());
      };
      auto store = [&] {
        storeAtomically(b, memref, at(addresses), at(nibbles));
      };
      lanes.mask ? when(b, at(lanes.mask), store) : store();
    });
    return Values();
  };
  auto storeBytes = [&] {
    Bits high = Bits(b, takeAlternate(b, nibbles, 1)) << 4;
    b.create<vector::StoreOp>(high | takeAlternate(b, nibbles, 0), memref,
                              Value(Index(b, address.value) / 2));
    return Values();
  };
  if (address.isContiguous() && !lanes.mask)
    branch(b, (Index(b, address.value) % 2).equals(0), {}, storeBytes,
           storeEach);
  else
    storeEach();
}

} // namespace tercet
