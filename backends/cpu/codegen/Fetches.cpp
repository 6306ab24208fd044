#include "backends/cpu/codegen/Fetches.h"

#include "backends/cpu/codegen/AcrossRows.h"
#include "compiler/ir/Program.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using linalg::GenericOp;

namespace tercet::cpu {

static AffineMap getMap(OpOperand &tensor) {
  return cast<GenericOp>(tensor.getOwner()).getMatchingIndexingMap(&tensor);
}

Fetches::Fetches(MatmulScope &operands, bool convertsA, bool writesAcrossRows)
    : operands(operands), writesAcrossRows(writesAcrossRows) {
  const Matmul &matmul = operands.matmul;
  if (!matmul.prefetches ||
      operands.m.getConstant().value_or(INT64_MAX) <= Microkernel::kRows)
    return;
  auto runsAlong = [&](OpOperand &tensor, unsigned loop) {
    if (!isa<ShapedType>(tensor.get().getType()) || !getView(tensor).memref)
      return false;
    int64_t bytes = getStorageBits(getView(tensor).element) / 8;
    return bytes != 0 && getStride(tensor, loop).is(bytes);
  };
  fetchesA = convertsA && matmul.k.size() == 1 &&
             runsAlong(*matmul.a.operand, matmul.k[0]);
  GenericOp last = operands.stage.getLast();
  SmallVector<OpOperand *> touched = {last.getDpsInitOperand(0)};
  if (operands.stage.epilogue)
    touched.append(last.getDpsInputOperands());
  for (OpOperand *tensor : touched)
    if (tensors.size() + fetchesA < Microkernel::kFetches &&
        getMap(*tensor).isFunctionOfDim(matmul.n) &&
        getMap(*tensor).isFunctionOfDim(matmul.m.back()) &&
        runsAlong(*tensor, writesAcrossRows ? matmul.m.back() : matmul.n))
      tensors.push_back(tensor);
}

const TensorView &Fetches::getView(OpOperand &tensor) {
  auto op = cast<GenericOp>(tensor.getOwner());
  return operands.scope.getView(
      op.isDpsInit(&tensor) ? op.getTiedOpResult(&tensor) : tensor.get());
}

Index Fetches::getStride(OpOperand &tensor, unsigned loop) {
  const TensorView &view = getView(tensor);
  return operands.getStride(view, getMap(tensor), loop) *
         (getStorageBits(view.element) / 8);
}

Index Fetches::getAddress(OpOperand &tensor, const Point &point) {
  Builder &b = operands.b;
  const TensorView &view = getView(tensor);
  Index offset(b,
               LaneBuilder(b, 1).getAddress(view, getMap(tensor), point).value);
  return offset * (getStorageBits(view.element) / 8) +
         b.create<memref::ExtractAlignedPointerAsIndexOp>(view.memref)
             .getResult();
}

SmallVector<Microkernel::Fetch, Microkernel::kFetches>
Fetches::list(const Point &origin, Range rows, Index inBand, Range panels,
              Range depth) {
  const Matmul &matmul = operands.matmul;
  constexpr int64_t kLine = Microkernel::kLineBytes;
  Index none(operands.b, 0);
  SmallVector<Microkernel::Fetch, Microkernel::kFetches> fetches;
  if (fetchesA) {
    OpOperand &a = *matmul.a.operand;
    Point next = operands.at(origin, matmul.m, rows.end);
    next[matmul.k[0]] = depth.begin;
    Index lines = (depth.getSize() * getStride(a, matmul.k[0]))
                      .ceilDiv(panels.getSize().max(1) * kLine);
    fetches.push_back({getAddress(a, next), getStride(a, matmul.m.back()),
                       lines * kLine, lines});
  }
  for (OpOperand *tensor : tensors) {
    Index down = getStride(*tensor, matmul.m.back()),
          across = getStride(*tensor, matmul.n);
    // Of a result that lies along m, each strip takes a few columns of the
    // band.
    Index shift = writesAcrossRows ? inBand : none;
    Point corner = operands.at(origin, matmul.m, rows.begin - shift);
    corner[matmul.n] = panels.begin * operands.columns + shift;
    Index lines =
        writesAcrossRows
            ? ((down * (kStripsToTurn * Microkernel::kRows)).ceilDiv(kLine) + 1)
                  .onlyIf(shift < operands.columns, 0)
            : (across * operands.columns).ceilDiv(kLine);
    fetches.push_back({getAddress(*tensor, corner),
                       writesAcrossRows ? across : down,
                       across * operands.columns,
                       lines.onlyIf(depth.end.equals(operands.k), 0)});
  }
  fetches.resize(Microkernel::kFetches, {none, none, none, none});
  return fetches;
}

} // namespace tercet::cpu
