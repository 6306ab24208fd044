#include "compiler/graph/Passes.h"
#include "compiler/ir/Constants.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

using namespace mlir;

namespace tercet {
#define GEN_PASS_DEF_MARKWEIGHTSWITHOUTNAN
#include "compiler/graph/Passes.h.inc"

namespace {

bool lacksNaN(Value tensor) {
  constexpr unsigned kBits = 8;
  ElementsAttr weight;
  auto type = dyn_cast<FloatType>(getElementTypeOrSelf(tensor));
  if (!type || type.getWidth() != kBits ||
      !matchPattern(tensor, m_Constant(&weight)) || !hasContents(weight))
    return false;
  auto [contents, owner] = getBufferContents(weight);
  std::string_view bytes(contents.data(), contents.size());
  return llvm::none_of(llvm::seq(1U << kBits), [&](unsigned code) {
    return APFloat(type.getFloatSemantics(), APInt(kBits, code)).isNaN() &&
           bytes.find(static_cast<char>(code)) != std::string_view::npos;
  });
}

struct MarkWeightsWithoutNaN
    : impl::MarkWeightsWithoutNaNBase<MarkWeightsWithoutNaN> {
  void runOnOperation() override {
    getOperation().walk([](arith::ExtFOp extension) {
      auto op = dyn_cast<linalg::GenericOp>(extension->getParentOp());
      auto element = dyn_cast<BlockArgument>(extension.getIn());
      if (!op || !element || element.getOwner() != op.getBody())
        return;
      OpOperand *input = op.getMatchingOpOperand(element);
      if (op.isDpsInput(input) && lacksNaN(input->get()))
        extension.setFastmath(arith::FastMathFlags::nnan);
    });
  }
};

} // namespace
} // namespace tercet
