#include "reference/interpreter/Checks.h"

#include "compiler/ir/Ops.h"

using namespace mlir;

namespace tercet::reference {

std::string fillIn(std::string_view format, const Sizes &values) {
  std::string text(format);
  for (int64_t value : values)
    if (size_t hole = text.find("{}"); hole != std::string::npos)
      text.replace(hole, 2, std::to_string(value));
  return text;
}

Scalar checkIndex(Interpreter &in, Operation *op, const Scalar &index,
                  int64_t size, bool wraps) {
  if (index.state == State::Failed)
    return index;
  Int position = index.integer + (wraps && index.integer < 0 ? size : 0);
  bool isInside = position >= 0 && position < size;
  if (!index.isExact()) {
    Span span = index.getSpan({64}, /*isSigned=*/true);
    if (span.low >= 0 && span.high < size)
      return index;
    in.mayFail = true;
    in.mayDiverge |= !isInside;
  }
  if (!isInside)
    return in.failIfNeeded(op,
                           fillIn(StringRef(CheckIndexOp::kMessage),
                                  {static_cast<int64_t>(index.integer), size}));
  Scalar result = Scalar::ofInteger(position);
  return index.isExact() ? result : result.loosen(index.state);
}

Step decodeCheck(Interpreter &in, Operation *op) {
  if (auto check = dyn_cast<CheckIndexOp>(op))
    return [&in, op, &index = in.getScalar(check.getIndex()),
            &size = in.getScalar(check.getSize()),
            &result = in.getScalar(check), wraps = check.getWrap()] {
      result = checkIndex(in, op, index, static_cast<int64_t>(in.decide(size)),
                          wraps);
    };
  if (auto require = dyn_cast<RequireOp>(op))
    return [&in, require,
            &condition = in.getScalar(require.getCondition())]() mutable {
      in.mayFail |= !condition.isExact();
      in.need(condition);
      if (condition.integer != 0)
        return;
      in.mayDiverge |= !condition.isExact();
      refuse(fillIn(require.getMessage(), in.getSizes(SmallVector<OpFoldResult>(
                                              require.getValues().begin(),
                                              require.getValues().end()))));
    };
  return {};
}

} // namespace tercet::reference
