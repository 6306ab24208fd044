#include "compiler/graph/Passes.h"
#include "compiler/ir/Constants.h"
#include "compiler/ir/Quantization.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace tercet {
#define GEN_PASS_DEF_MARKNARROWWEIGHTS
#include "compiler/graph/Passes.h.inc"

namespace {

/// Estimates the share of groups of four whose products with bytes could pass
/// 16 bits. It takes no neighbours, since those of a convolution's window are
/// alike, and a kernel groups channels.
double estimateOverflows(ArrayRef<char> bytes) {
  constexpr size_t kGroup = 4, kStride = 37;
  double groups = 0, overflows = 0;
  for (size_t first = 0; first < bytes.size(); first += kGroup, ++groups) {
    int64_t positive = 0, negative = 0;
    for (size_t i = 0; i < kGroup; ++i) {
      auto weight =
          static_cast<int8_t>(bytes[(first + i * kStride) % bytes.size()]);
      (weight > 0 ? positive : negative) += std::abs(weight);
    }
    overflows += std::max(positive, negative) > 2 * kLargestNarrow;
  }
  return overflows / std::max(groups, 1.0);
}

void mark(const Contraction::Factor &factor) {
  Value element = factor.getElement();
  ElementsAttr weight;
  if (!element.getType().isInteger(8) || !element.hasOneUse() ||
      !isa<arith::ExtSIOp, arith::SIToFPOp>(*element.user_begin()) ||
      !matchPattern(factor.operand->get(), m_Constant(&weight)) ||
      !hasContents(weight))
    return;
  auto [bytes, owner] = getBufferContents(weight);
  UnitAttr unit = UnitAttr::get(element.getContext());
  int8_t least = 0, most = 0;
  for (char byte : bytes) {
    least = std::min(least, static_cast<int8_t>(byte));
    most = std::max(most, static_cast<int8_t>(byte));
  }
  bool isNarrow = -least <= kLargestNarrow && most <= kLargestNarrow;
  if (isNarrow)
    element.user_begin()->setAttr(kNarrowAttr, unit);
  if (llvm::isInt<6>(least) && llvm::isInt<6>(most))
    element.user_begin()->setAttr(kSixBitAttr, unit);
  // A group that overflows slows down the 127 around it, and less so if it is
  // narrow.
  if (estimateOverflows(bytes) * (isNarrow ? 128 : 512) <= 1)
    element.user_begin()->setAttr(kMostlySmallAttr, unit);
}

struct MarkNarrowWeights : impl::MarkNarrowWeightsBase<MarkNarrowWeights> {
  void runOnOperation() override {
    getOperation().walk([](linalg::GenericOp op) {
      std::optional<Contraction> contraction = matchContraction(op);
      // Only products of two integers gain, and reading a weight takes time.
      if (contraction &&
          llvm::all_of(contraction->factors, [](const auto &factor) {
            return matchQuantizedIntegers(factor).has_value();
          }))
        llvm::for_each(contraction->factors, mark);
    });
  }
};

} // namespace
} // namespace tercet
