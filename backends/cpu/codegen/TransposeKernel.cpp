#include "backends/cpu/codegen/TransposeKernel.h"

#include "backends/cpu/codegen/Square.h"
#include "compiler/codegen/StageLoops.h"
#include "compiler/ir/Generics.h"
#include "compiler/ir/Ops.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using linalg::GenericOp;

namespace tercet::cpu {
namespace {

constexpr int64_t kTasksPerThread = 4;
constexpr int64_t kCacheLineBits = 512;

/// For each dimension of what is read, the loop that steps through it, or -1.
using Access = SmallVector<int64_t>;

int64_t findLoop(Value index) {
  Operation *op = index.getDefiningOp();
  if (auto own = dyn_cast_if_present<linalg::IndexOp>(op))
    return static_cast<int64_t>(own.getDim());
  return isa_and_present<arith::AddIOp, arith::SubIOp>(op)
             ? findLoop(op->getOperand(0))
             : -1;
}

SmallVector<Access> listAccesses(GenericOp op) {
  SmallVector<Access> accesses;
  for (OpOperand &operand : op->getOpOperands())
    if (op.payloadUsesValueFromOperand(&operand))
      accesses.push_back(llvm::map_to_vector(
          op.getMatchingIndexingMap(&operand).getResults(),
          [](AffineExpr expr) -> int64_t {
            auto loop = dyn_cast<AffineDimExpr>(expr);
            return loop ? static_cast<int64_t>(loop.getPosition()) : -1;
          }));
  // As a pad does.
  op.walk([&](tensor::ExtractOp read) {
    accesses.push_back(llvm::map_to_vector(read.getIndices(), findLoop));
  });
  return accesses;
}

/// A loop whose vectors gather less than those of the last would.
std::optional<unsigned> findBetterLoop(const StageShape &shape, int64_t side) {
  SmallVector<Access> accesses = listAccesses(shape.stage.root);
  auto countGathers = [&](unsigned loop) {
    return llvm::count_if(accesses, [&](const Access &access) {
      return llvm::is_contained(access, loop) && access.back() != loop;
    });
  };
  unsigned last = shape.parallelLoops - 1;
  for (const Access &access : accesses)
    if (int64_t loop = access.empty() ? -1 : access.back();
        loop >= 0 && countGathers(loop) < countGathers(last) &&
        shape.sizes[loop].getConstant().value_or(side) > side / 4)
      return loop;
  return std::nullopt;
}

/// Whether the last loop is too short for a square, as that of a pixel's
/// colours is, and follows `across` in the result.
bool isInterleaving(const StageShape &shape, unsigned across, int64_t side) {
  ArrayRef<Index> sizes = shape.sizes;
  return sizes.back().getConstant().value_or(side) <= side / 2 &&
         !sizes.back().is(0) &&
         shape.scope.getView(shape.stage.root.getResult(0)).isDense &&
         shape.stage.getResultMap().isIdentity() &&
         llvm::all_of(sizes.drop_front(across + 1).drop_back(),
                      [](Index size) { return size.is(1); });
}

/// Computes a vector along `across` for each index of the last loop, and stores
/// their lanes in turn.
void emitInterleaving(Task &task, const StageShape &shape, unsigned across,
                      int64_t side, Index work) {
  constexpr Threshold kPart{"part of an interleaving", 1024, 16};
  Builder &b = task.b;
  GenericOp op = shape.stage.root;
  int64_t count = shape.sizes.back().getConstant().value_or(1),
          part = kPart.get(b.getContext());
  Index length = shape.sizes[across];
  const TensorView &result = task.scope.getView(op.getResult(0));
  SmallVector<int64_t> order;
  for (int64_t i = 0; i < count * side; ++i)
    order.push_back(i % count * side + i / count);

  auto emitVectors = [&](const LaneBuilder &lanes, SmallVector<Lanes> point) {
    Value joined;
    for (int64_t i = 0; i < count; ++i) {
      point.back() = Index(b, i);
      Value next = lanes.widen(task.scope.evaluate(lanes, op, point)[0]);
      joined = i == 0 ? next
                      : b.create<vector::ShuffleOp>(
                            joined, next,
                            llvm::to_vector(llvm::seq((i + 1) * side)));
    }
    Index first(b, point[across].value);
    point[across] = first;
    point.back() = Index(b, 0);
    LaneBuilder all(b, count * side);
    LaneBuilder active(b, all.width,
                       lanes.mask ? all.takeFirst((length - first) * count)
                                  : Value());
    Index address(b, LaneBuilder(b, 1).getAddress(result, point).value);
    active.store(result, all.count(address),
                 Lanes(b.create<vector::ShuffleOp>(joined, joined, order)));
  };
  SmallVector<Index> units(ArrayRef(shape.sizes).take_front(across));
  units.push_back(length.ceilDiv(part));
  auto [begin, end] =
      task.share(product(b, units), task.countTasks(work, kTasksPerThread));
  forPoints(b, units, begin, end, [&](ArrayRef<Index> unit, Index) {
    SmallVector<Lanes> point(unit.begin(), unit.end());
    point.resize(shape.sizes.size(), Index(b, 0));
    Index first = unit.back() * part;
    VectorLoop{first, (first + part).min(length), length, side,
               1,     /*isAligned=*/true}
        .emit(b, [&](const LaneBuilder &lanes, Lanes index) {
          point[across] = index;
          emitVectors(lanes, point);
        });
  });
}

} // namespace

bool suitsSquares(const TypedKernel &kernel, int64_t side) {
  Stage stage = kernel.fusion.value().stages[0];
  GenericOp op = stage.root;
  // The check that is reported is the first in row-major order.
  if (side == 1 || stage.epilogue || !isElementwise(op) ||
      op.getNumLoops() < 2 || op.getNumResults() != 1 || holdsCheck(op) ||
      !KernelScope::isVectorizable(op) ||
      !Square::holds(getElementTypeOrSelf(op.getResult(0))))
    return false;
  // Only a scope knows which loops merge.
  OwningOpRef<ModuleOp> scratch = ModuleOp::create(op.getLoc());
  Task task(*scratch, kernel.function.get());
  StageShape shape(task.scope, stage, /*rowRank=*/0);
  return findBetterLoop(shape, side).has_value();
}

void emitTransposeKernel(Task &task, Stage stage, int64_t side) {
  GenericOp op = stage.root;
  Builder &b = task.b;
  StageShape shape(task.scope, stage, /*rowRank=*/0);
  unsigned across = findBetterLoop(shape, side).value(),
           last = shape.parallelLoops - 1;
  Index work = product(b, shape.sizes) *
               StageLoops(task.scope, stage, 0, side).getWorkPerPoint();
  if (isInterleaving(shape, across, side))
    return emitInterleaving(task, shape, across, side, work);

  Type element = getElementTypeOrSelf(op.getResult(0));
  Square square(task, element, side);
  auto emitSquare = [&](SmallVector<Lanes> point, Index top, Index left) {
    // Vectors start at `start` of `inLanes`, for each of `side` from `first`.
    auto forVectors = [&](unsigned inLanes, Index start, unsigned loop,
                          Index first,
                          function_ref<void(const LaneBuilder &, Index)> body) {
      Index size = shape.sizes[inLanes];
      LaneBuilder lanes(
          b, side,
          size.isMultipleOf(side)
              ? Value()
              : LaneBuilder(b, side).takeFirst((size - start).min(side)));
      point[inLanes] = lanes.count(start, /*isAligned=*/true);
      forRange(b, 0, (shape.sizes[loop] - first).min(side), 1, [&](Index i) {
        point[loop] = first + i;
        body(lanes, i);
      });
    };
    forVectors(across, top, last, left, [&](const LaneBuilder &lanes, Index i) {
      square.writeRow(i, lanes.widen(task.scope.evaluate(lanes, op, point)[0]));
    });
    square.writeColumns([&](Index i) { return square.readRow(i); });
    forVectors(last, left, across, top, [&](const LaneBuilder &lanes, Index i) {
      stage.finish(task.scope, lanes, point, Lanes(square.readRow(i)));
    });
  };

  // A sweep writes whole lines of the result, and reads few enough streams for
  // prefetchers to follow.
  int64_t width =
      std::max<int64_t>(side, kCacheLineBits / element.getIntOrFloatBitWidth());
  Index length = shape.sizes[last];
  SmallVector<Index> units = {length.ceilDiv(width)};
  units.append(shape.sizes.begin(), shape.sizes.end() - 1);
  units[across + 1] = shape.sizes[across].ceilDiv(side);
  auto [begin, end] =
      task.share(product(b, units), task.countTasks(work, kTasksPerThread));
  forPoints(b, units, begin, end, [&](ArrayRef<Index> unit, Index) {
    SmallVector<Lanes> point(unit.begin() + 1, unit.end());
    point.emplace_back();
    Index first = unit[0] * width;
    forRange(b, first, (first + width).min(length), side, [&](Index left) {
      emitSquare(point, unit[across + 1] * side, left);
    });
  });
}

} // namespace tercet::cpu
