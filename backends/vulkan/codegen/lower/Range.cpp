#include "backends/vulkan/codegen/lower/Range.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace tercet::vulkan {

/// Everything, if one of them would wrap.
static Range enclose(std::initializer_list<__int128> values) {
  auto [least, most] = std::minmax(values);
  if (least < INT64_MIN || most > INT64_MAX)
    return {};
  return {static_cast<int64_t>(least), static_cast<int64_t>(most)};
}

static Range inferBinary(Operation *op, Range x, Range y) {
  using namespace arith;
  __int128 least = x.least, most = x.most;
  if (isa<AddIOp>(op))
    return enclose({least + y.least, most + y.most});
  if (isa<SubIOp>(op)) {
    // This rounds down to a multiple.
    auto rest = op->getOperand(1).getDefiningOp<RemUIOp>();
    if (rest && rest.getLhs() == op->getOperand(0) && x.least >= 0)
      return {0, x.most};
    return enclose({least - y.most, most - y.least});
  }
  if (isa<MulIOp>(op))
    return enclose(
        {least * y.least, least * y.most, most * y.least, most * y.most});
  if (isa<MinSIOp>(op))
    return {std::min(x.least, y.least), std::min(x.most, y.most)};
  if (isa<MaxSIOp>(op))
    return {std::max(x.least, y.least), std::max(x.most, y.most)};
  if (y.least < 0)
    return {};
  if (isa<AndIOp>(op))
    return {0, y.most};
  // Nothing that is executed divides by zero.
  if (isa<RemUIOp>(op))
    return {0, std::min(x.least < 0 ? INT64_MAX : x.most,
                        std::max<int64_t>(y.most - 1, 0))};
  if (x.least < 0)
    return {};
  if (isa<DivSIOp, DivUIOp>(op))
    return {0, x.most / std::max<int64_t>(y.least, 1)};
  if (isa<ShRSIOp, ShRUIOp>(op) && y.most < 64)
    return {0, x.most >> y.least};
  return {};
}

Range Range::infer(Operation *op, function_ref<Range(Value)> get) {
  using namespace arith;
  if (!isa<ArithDialect>(op->getDialect()))
    return {};
  if (std::optional<int64_t> known = getConstantIntValue(op->getResult(0)))
    return {*known, *known};
  if (isa<ExtSIOp, ExtUIOp>(op) && op->getOperand(0).getType().isInteger(32))
    return isa<ExtSIOp>(op) ? Range{INT32_MIN, INT32_MAX}
                            : Range{0, UINT32_MAX};
  if (isa<SelectOp>(op)) {
    Range x = get(op->getOperand(1)), y = get(op->getOperand(2));
    return enclose({x.least, x.most, y.least, y.most});
  }
  if (op->getNumOperands() != 2)
    return {};
  return inferBinary(op, get(op->getOperand(0)), get(op->getOperand(1)));
}

} // namespace tercet::vulkan
