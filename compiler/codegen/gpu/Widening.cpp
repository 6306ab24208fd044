#include "compiler/codegen/gpu/Widening.h"

#include "compiler/codegen/Alignment.h"
#include "compiler/ir/Generics.h"
#include "compiler/ir/Program.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

#include <numeric>

using namespace mlir;

namespace tercet::gpu {

constexpr int64_t kAccessBits = 128;

Widening::Widening(Launcher &launcher, int64_t most)
    : b(launcher.b), width(launcher.options.isEnabled(kVectorization) &&
                                   launcher.options.isEnabled(kAlignment)
                               ? most
                               : 1) {}

void Widening::require(Index &multiple) {
  if (std::optional<int64_t> known = multiple.getConstant())
    width = std::gcd(width, *known);
  else
    multiples.insert(&multiple);
}

void Widening::limitWidth(const TensorView &view) {
  width = std::min(width, kAccessBits / getStorageBits(view.element));
  isWorthIt = true;
}

void Widening::add(TensorView &view) {
  limitWidth(view);
  for (Index &stride : llvm::drop_end(view.strides))
    require(stride);
}

void Widening::add(StageShape &shape, unsigned loop,
                   ArrayRef<OpOperand *> operands) {
  if (!shape.isVectorizable())
    width = 1;
  require(shape.sizes[loop]);
  auto moves = [&](AffineExpr expr) {
    return llvm::any_of(llvm::enumerate(shape.sizes), [&](auto size) {
      return expr.isFunctionOfDim(size.index()) && !size.value().is(1);
    });
  };
  for (OpOperand *operand : operands) {
    AffineMap map = cast<linalg::GenericOp>(operand->getOwner())
                        .getMatchingIndexingMap(operand);
    if (map.getNumResults() == 0 || loop >= map.getNumDims())
      continue;
    auto op = cast<linalg::GenericOp>(operand->getOwner());
    TensorView &view = shape.scope.getView(
        op.isDpsInit(operand) ? op.getTiedOpResult(operand) : operand->get());
    auto steps = getCoefficients(map.getResults().back(), map.getNumDims());
    if (linalg::GenericOp gather = shape.scope.getProducer(operand->get());
        gather && steps && (*steps)[loop] == 1)
      addGatheredRows(shape.scope, gather, gather.getNumLoops() - 1);
    if (!view.memref || !steps || (*steps)[loop] != 1 ||
        !view.strides.back().is(1))
      continue;
    limitWidth(view);
    require(view.offset);
    for (auto [expr, stride] :
         llvm::zip(map.getResults(), llvm::drop_end(view.strides)))
      if (moves(expr))
        require(stride);
  }
}

void Widening::add(StageShape &shape, unsigned loop) {
  add(shape, loop, shape.accessed);
  for (linalg::GenericOp op : shape.stage.getOps())
    addGatheredRows(shape.scope, op, loop);
}

void Widening::addGatheredRows(KernelScope &scope, linalg::GenericOp op,
                               unsigned loop) {
  op.walk([&](tensor::ExtractOp read) {
    if (read.getIndices().empty())
      return;
    if (auto last = read.getIndices().back().getDefiningOp<linalg::IndexOp>();
        last && last.getDim() == loop)
      add(scope.getView(read.getTensor()));
  });
}

void Widening::decide() {
  if (!isWorthIt)
    width = 1;
  isWide = flag(b, width > 1);
  if (width == 1 || multiples.empty())
    return;
  AlignmentAnalysis analysis(
      b.getInsertionBlock()->getParent()->getParentOfType<func::FuncOp>());
  for (Index *multiple : multiples) {
    Index rest = analysis.getMultiple(*multiple) % width == 0
                     ? Index(b, 0)
                     : *multiple % width;
    isWide = both(b, isWide, rest.equals(0));
    rounded.push_back(*multiple - rest);
  }
}

void Widening::forVersions(function_ref<void(int64_t)> body) {
  forVersions({}, [&](int64_t chosen) {
    body(chosen);
    return Values();
  });
}

Values Widening::forVersions(TypeRange types,
                             function_ref<Values(int64_t)> body) {
  auto swap = [&] {
    for (auto [multiple, other] : llvm::zip(multiples, rounded))
      std::swap(*multiple, other);
  };
  return branch(
      b, isWide, types,
      [&] {
        swap();
        Values results = body(width);
        swap();
        return results;
      },
      [&] { return body(1); });
}

} // namespace tercet::gpu
