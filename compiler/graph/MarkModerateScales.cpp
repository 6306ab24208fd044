#include "compiler/graph/Passes.h"
#include "compiler/ir/Constants.h"
#include "compiler/ir/Quantization.h"
#include "compiler/ir/ValueSet.h"

#include <cstring>

using namespace mlir;

namespace tercet {
#define GEN_PASS_DEF_MARKMODERATESCALES
#include "compiler/graph/Passes.h.inc"

namespace {

/// Without their signs, floats are ordered as their encodings are, and NaN is
/// the greatest.
template <typename Word>
uint64_t findGreatest(std::span<const char> bytes, uint64_t mask) {
  uint64_t greatest = 0;
  for (size_t at = 0; at + sizeof(Word) <= bytes.size(); at += sizeof(Word)) {
    Word word = 0;
    std::memcpy(&word, &bytes[at], sizeof(Word));
    greatest = std::max(greatest, word & mask);
  }
  return greatest;
}

/// Of a constant tensor of floats, if none is infinite.
std::optional<double> findMagnitude(Value tensor) {
  ElementsAttr constant;
  auto type = dyn_cast<FloatType>(getElementTypeOrSelf(tensor));
  if (!type || !llvm::is_contained({8U, 16U, 32U}, type.getWidth()) ||
      !matchPattern(tensor, m_Constant(&constant)) || !hasContents(constant))
    return std::nullopt;
  const llvm::fltSemantics &format = type.getFloatSemantics();
  unsigned bits = type.getWidth();
  auto mask = llvm::maskTrailingOnes<uint64_t>(
      APFloat::semanticsHasSignedRepr(format) ? bits - 1 : bits);
  auto [bytes, owner] = getBufferContents(constant);
  APFloat greatest(
      format, APInt(bits, bits == 8    ? findGreatest<uint8_t>(bytes, mask)
                          : bits == 16 ? findGreatest<uint16_t>(bytes, mask)
                                       : findGreatest<uint32_t>(bytes, mask)));
  return greatest.isFinite() ? std::optional(greatest.convertToDouble())
                             : std::nullopt;
}

void mark(linalg::GenericOp op, const Contraction::Factor &factor) {
  auto [unscaled, scale] = splitScale(factor);
  if (!scale)
    return;
  ValueSets sets;
  for (OpOperand *parameter : factor.parameters)
    if (std::optional<double> magnitude = findMagnitude(parameter->get()))
      sets.assumeMagnitude(op.getMatchingBlockArgument(parameter), *magnitude);
  ValueSet scales = sets.get({scale});
  if (scales.isFinite && scales.getMagnitude() <= kLargestLateScale &&
      sets.get({unscaled}).getMagnitude() <= kLargestUnscaled)
    factor.value.getDefiningOp()->setAttr(kModerateAttr,
                                          UnitAttr::get(op.getContext()));
}

struct MarkModerateScales : impl::MarkModerateScalesBase<MarkModerateScales> {
  void runOnOperation() override {
    getOperation().walk([](linalg::GenericOp op) {
      if (std::optional<Contraction> contraction = matchContraction(op))
        for (const Contraction::Factor &factor : contraction->factors)
          mark(op, factor);
    });
  }
};

} // namespace
} // namespace tercet
