#include "compiler/graph/Decoding.h"
#include "compiler/graph/Evaluate.h"
#include "compiler/graph/Passes.h"
#include "compiler/ir/Generics.h"
#include "compiler/ir/Sizes.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using linalg::GenericOp;

namespace tercet {
#define GEN_PASS_DEF_PADBEFOREDECODING
#include "compiler/graph/Passes.h.inc"

namespace {

/// The byte for which `op` gives `wanted`, or null.
TypedAttr encode(GenericOp op, Attribute wanted) {
  BlockArgument element = op.getRegionInputArgs()[0];
  for (int64_t number = INT8_MIN; number <= INT8_MAX; ++number) {
    auto byte = IntegerAttr::get(element.getType(), number);
    DenseMap<Value, Attribute> known = {{element, byte}};
    if (evaluate(*op.getBody(), known) == wanted)
      return byte;
  }
  return {};
}

void hoist(tensor::PadOp pad) {
  auto isContraction = [](Operation *user) {
    return isa<GenericOp>(user) && matchContraction(cast<GenericOp>(user));
  };
  auto decode = pad.getSource().getDefiningOp<GenericOp>();
  Value padding = pad.getConstantPaddingValue();
  Attribute wanted;
  if (!llvm::all_of(pad->getUsers(), isContraction) || !decodesBytes(decode) ||
      !padding || !matchPattern(padding, m_Constant(&wanted)))
    return;
  TypedAttr byte = encode(decode, wanted);
  if (!byte)
    return;
  Builder b(pad.getLoc(), pad);
  Value empty = createEmpty(b, pad.getType(), getSizes(b, pad));
  Value bytes = b.create<tensor::PadOp>(
      pad.getType().clone(byte.getType()), decode.getInputs()[0],
      pad.getMixedLowPad(), pad.getMixedHighPad(),
      Value(b.create<arith::ConstantOp>(byte)));
  Operation *moved =
      clone(b, decode.getOperation(), pad.getType(), {bytes, empty});
  moved->setLoc(pad.getLoc());
  IRRewriter(b).replaceOp(pad, moved);
}

struct PadBeforeDecoding : impl::PadBeforeDecodingBase<PadBeforeDecoding> {
  void runOnOperation() override { getOperation().walk(hoist); }
};

} // namespace
} // namespace tercet
