#include "compiler/codegen/gpu/TeamKernel.h"

#include "compiler/codegen/gpu/GeneralKernel.h"
#include "compiler/codegen/gpu/Widening.h"
#include "compiler/ir/Program.h"

using namespace mlir;

namespace tercet::gpu {
namespace {

/// Gives memory to the rows that stages pass on: shared, if they are small.
void placeRows(Launcher &launcher, ArrayRef<StageShape> shapes,
               unsigned rowRank) {
  const Traits &traits = launcher.traits;
  Builder &b = launcher.b;
  int64_t used = countTeamBytes(launcher);
  for (const StageShape &shape : shapes)
    for (Value result : shape.stage.root->getResults()) {
      TensorView &view = launcher.scope.getView(result);
      if (view.memref || view.sizes.size() == rowRank)
        continue;
      int64_t bits = getStorageBits(view.element);
      int64_t count = product(b, ArrayRef(view.sizes).drop_front(rowRank))
                          .getConstant()
                          .value_or(INT64_MAX);
      int64_t bytes = std::max(bits, traits.leastSharedBits) / 8;
      // A store of 4 bits reads the byte, which nothing has written.
      if (!launcher.options.isEnabled(kBufferPromotion) || bits < 8 ||
          count < 0 || count > (traits.sharedBytes - used) / bytes) {
        view.memref =
            launcher.allocateScratch(view.element, product(b, view.sizes));
        continue;
      }
      view.memref = launcher.getShared(used, view.element, count);
      used += static_cast<int64_t>(llvm::alignTo(count * bytes, 16));
      std::fill_n(view.strides.begin(), rowRank, Index(b, 0));
    }
}

/// Whether a stage has loops within a row that threads can divide.
bool isShared(const StageShape &shape, unsigned rowRank) {
  return shape.parallelLoops > rowRank ||
         (shape.sizes.size() > rowRank && !shape.combiners.empty());
}

void emitRowStage(Team &team, const StageShape &shape, const Point &row,
                  int64_t width) {
  KernelScope &scope = shape.scope;
  if (shape.parallelLoops > row.size()) {
    team.share(shape, row, orderLoops(shape, row.size()), width, {},
               [&](const LaneBuilder &lanes, const Point &point, ValueRange) {
                 shape.stage.finish(scope, lanes, point,
                                    computeInOrder(shape, lanes, point));
                 return Values();
               });
    return;
  }
  LaneBuilder scalar(shape.b, 1);
  SmallVector<Lanes> results =
      isShared(shape, row.size())
          ? team.addStart(shape, row, team.fold(shape, row, width))
          : computeInOrder(shape, scalar, row);
  when(shape.b, team.isFirst(),
       [&] { shape.stage.finish(scope, scalar, row, results); });
  for (auto [result, element] :
       llvm::zip(shape.stage.root->getResults(), results))
    scope.keepInRegister(result, element.value);
}

} // namespace

bool reducesRows(const StageShape &shape) {
  return shape.parallelLoops == 0 ||
         shape.countGathers(orderLoops(shape, shape.parallelLoops).back(),
                            kWarp) <=
             shape.countGathers(shape.parallelLoops - 1, kWarp);
}

void emitRows(Launcher &launcher, MutableArrayRef<StageShape> shapes,
              unsigned rowRank) {
  constexpr int64_t kAccessesPerThread = 4, kMostForOneThread = 128;
  Builder &b = launcher.b;
  placeRows(launcher, shapes, rowRank);
  Widening widening(launcher, 8);
  Index longest(b, 1);
  for (StageShape &shape : shapes)
    if (isShared(shape, rowRank)) {
      widening.add(shape, orderLoops(shape, rowRank).back());
      longest =
          longest.max(product(b, ArrayRef(shape.sizes).drop_front(rowRank)));
    }
  widening.decide();
  widening.forVersions([&](int64_t width) {
    auto rows = ArrayRef(shapes.front().sizes).take_front(rowRank);
    auto runRow = [&](Team team, ArrayRef<Index> indices) {
      for (const StageShape &shape : shapes) {
        emitRowStage(team, shape, Point(indices), width);
        if (shape.parallelLoops > rowRank && &shape != &shapes.back())
          team.synchronize();
      }
    };
    if (std::optional<int64_t> count = launcher.getThreadsInBlock()) {
      Index threads(b, *count);
      if (longest.getConstant().value_or(INT64_MAX) <= kMostForOneThread)
        return launcher.launchPoints("rows", rows, [&](ArrayRef<Index> row) {
          runRow({launcher, threads, Team::Kind::Thread}, row);
        });
      return forRange(b, 0, product(b, rows), 1, [&](Index row) {
        runRow({launcher, threads, Team::Kind::Block}, unflatten(row, rows));
      });
    }
    Index threads =
        launcher.fitThreads(longest.ceilDiv(width * kAccessesPerThread));
    launcher.launch(width > 1 ? "wide_rows" : "narrow_rows",
                    {product(b, rows), threads, launcher.traits.threads}, [&] {
                      runRow({launcher, threads, Team::Kind::Block},
                             unflatten(launcher.getBlock(), rows));
                    });
  });
}

void emitColumns(Launcher &launcher, StageShape &shape) {
  constexpr int64_t kWarpsToFillMultiprocessor = 32, kLeastTerms = 8;
  Builder &b = launcher.b;
  auto sizes = ArrayRef(shape.sizes).take_front(shape.parallelLoops);
  Index points = product(b, sizes);
  Index terms = product(b, ArrayRef(shape.sizes).drop_front(sizes.size()));
  Index blocks = points.ceilDiv(kWarp);
  Index threads = launcher.fitThreads(
      (launcher.countMultiprocessors() * kWarpsToFillMultiprocessor)
          .ceilDiv(blocks.max(1))
          .min(terms / kLeastTerms)
          .max(1) *
      kWarp);
  launcher.launch("columns", {blocks, threads, launcher.traits.threads}, [&] {
    Team team(launcher, threads, Team::Kind::Lane);
    Index flat = launcher.getBlock() * kWarp + launcher.getThread() % kWarp;
    // Lanes past the end repeat the last point, to keep to the barriers.
    Point point(ArrayRef(unflatten(flat.min(points - 1), sizes)));
    SmallVector<Lanes> results =
        team.addStart(shape, point, team.fold(shape, point, 1));
    when(b, both(b, team.isFirst(), flat < points), [&] {
      shape.stage.finish(shape.scope, LaneBuilder(b, 1), point, results);
    });
  });
}

} // namespace tercet::gpu
