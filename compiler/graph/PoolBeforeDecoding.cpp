// Where decoding keeps the order of bytes, the greatest decoded element of a
// window is its greatest byte, decoded. Padding of -infinity becomes the least
// byte, which is the same wherever a window holds an element of the image.

#include "compiler/graph/Decoding.h"
#include "compiler/graph/Evaluate.h"
#include "compiler/graph/Passes.h"
#include "compiler/ir/Combiners.h"
#include "compiler/ir/Sizes.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using linalg::GenericOp;

namespace tercet {
#define GEN_PASS_DEF_POOLBEFOREDECODING
#include "compiler/graph/Passes.h.inc"

namespace {

bool isNegativeInfinity(Value value) {
  return value && matchPattern(value, m_NegInfFloat());
}

/// Whether `decode` gives a greater number for each byte from `least` on.
bool keepsOrder(GenericOp decode, int64_t least) {
  BlockArgument element = decode.getRegionInputArgs()[0];
  double previous = -HUGE_VAL;
  for (int64_t step = 0; step <= UINT8_MAX; ++step) {
    DenseMap<Value, Attribute> known = {
        {element, IntegerAttr::get(element.getType(),
                                   static_cast<int8_t>(least + step))}};
    auto number =
        dyn_cast_if_present<FloatAttr>(evaluate(*decode.getBody(), known));
    if (!number || !(number.getValueAsDouble() > previous))
      return false;
    previous = number.getValueAsDouble();
  }
  return true;
}

/// Whether no window of `pool` lies wholly in the padding.
bool meetsImageEverywhere(GenericOp pool, tensor::PadOp pad) {
  SmallVector<int64_t> loops = pool.getStaticLoopRanges();
  unsigned parallel = pool.getNumParallelLoops();
  SmallVector<bool> isTaken(loops.size());
  for (auto [index, low, high, size] : llvm::zip_equal(
           pool.getIndexingMapsArray()[0].getResults(), pad.getMixedLowPad(),
           pad.getMixedHighPad(), pool.getShape(pool.getDpsInputOperand(0)))) {
    std::optional<int64_t> before = getConstantIntValue(low),
                           after = getConstantIntValue(high);
    auto steps = getCoefficients(index, loops.size());
    if (!before || !after || !steps)
      return false;
    if (*before == 0 && *after == 0)
      continue;
    // The window's length along this dimension, if it has no holes.
    int64_t length = 1;
    for (unsigned loop = parallel; loop < loops.size(); ++loop)
      if ((*steps)[loop] == 1 && !std::exchange(isTaken[loop], true))
        length = loops[loop];
    if (std::max(*before, *after) >= length || ShapedType::isDynamic(size) ||
        size <= *before + *after)
      return false;
  }
  return true;
}

/// A maximum over windows of the first input, whose loops are all static but
/// for the parallel ones, which come first.
bool isMaxPool(GenericOp op) {
  if (op.getNumResults() != 1 || op.getNumDpsInputs() == 0 || !isRegular(op) ||
      op.getNumReductionLoops() == 0 || !op->getDiscardableAttrs().empty() ||
      op.getIndexingMapsArray().back() !=
          AffineMap::getMultiDimIdentityMap(op.getNumLoops(), op.getContext())
              .getMajorSubMap(op.getNumParallelLoops()) ||
      !llvm::hasNItems(*op.getBody(), 2))
    return false;
  SmallVector<Operation *> combiners = findCombiners(op);
  SmallVector<unsigned> window;
  op.getReductionDims(window);
  auto start = op.getDpsInits()[0].getDefiningOp<linalg::FillOp>();
  return combiners.size() == 1 && isa<arith::MaximumFOp>(combiners[0]) &&
         llvm::is_contained(combiners[0]->getOperands(),
                            op.getRegionInputArgs()[0]) &&
         start && isNegativeInfinity(start.value()) &&
         llvm::all_of(window, [&](unsigned loop) {
           return getStaticSize(op, loop).value_or(0) > 0;
         });
}

void hoist(GenericOp pool) {
  if (!isMaxPool(pool))
    return;
  Value image = pool.getInputs()[0];
  auto pad = image.getDefiningOp<tensor::PadOp>();
  auto decode = (pad ? pad.getSource() : image).getDefiningOp<GenericOp>();
  if (!decodesBytes(decode) ||
      (pad && !(isNegativeInfinity(pad.getConstantPaddingValue()) &&
                meetsImageEverywhere(pool, pad))))
    return;
  bool isSigned = keepsOrder(decode, INT8_MIN);
  if (!isSigned && !keepsOrder(decode, 0))
    return;

  Builder b(pool.getLoc(), pool);
  Type byte = b.getI8Type();
  Value least =
      b.create<arith::ConstantOp>(b.getI8IntegerAttr(isSigned ? INT8_MIN : 0));
  SmallVector<Value> inputs = pool.getInputs();
  inputs[0] = decode.getInputs()[0];
  if (pad)
    inputs[0] = b.create<tensor::PadOp>(pad.getType().clone(byte), inputs[0],
                                        pad.getMixedLowPad(),
                                        pad.getMixedHighPad(), least);
  auto type = cast<RankedTensorType>(pool.getResult(0).getType());
  auto sizes = getSizes(b, pool.getDpsInits()[0]);
  Value start =
      b.create<linalg::FillOp>(least, createEmpty(b, type.clone(byte), sizes))
          .getResult(0);
  auto greatest = b.create<GenericOp>(
      start.getType(), inputs, start, pool.getIndexingMapsArray(),
      pool.getIteratorTypesArray(),
      [&](OpBuilder &body, Location loc, ValueRange in) {
        body.create<linalg::YieldOp>(
            loc, isSigned
                     ? Value(body.create<arith::MaxSIOp>(loc, in.back(), in[0]))
                     : body.create<arith::MaxUIOp>(loc, in.back(), in[0]));
      });
  auto decoded = cast<GenericOp>(
      clone(b, decode.getOperation(), type,
            {greatest.getResult(0), createEmpty(b, type, sizes)}));
  AffineMap identity = b.getMultiDimIdentityMap(type.getRank());
  decoded.setIndexingMapsAttr(b.getAffineMapArrayAttr({identity, identity}));
  decoded.setIteratorTypesAttr(b.getArrayAttr(
      greatest.getIteratorTypes().getValue().take_front(type.getRank())));
  decoded->setLoc(pool.getLoc());
  IRRewriter(b).replaceOp(pool, decoded);
}

struct PoolBeforeDecoding : impl::PoolBeforeDecodingBase<PoolBeforeDecoding> {
  void runOnOperation() override { getOperation().walk(hoist); }
};

} // namespace
} // namespace tercet
