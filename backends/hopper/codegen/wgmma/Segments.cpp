#include "backends/hopper/codegen/wgmma/Segments.h"

#include "backends/hopper/codegen/Ptx.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace tercet::hopper {

namespace {

constexpr int64_t kThreads = 512;

/// Of the table, each with room for a word for each row. The count comes last.
enum Column : uint8_t { kGroupStarts, kBegins, kEnds, kCount };

} // namespace

Segments::Segments(HopperLauncher &launcher, const gpu::Matmul &matmul,
                   Index length)
    : launcher(launcher), b(launcher.b), rows(matmul.count(matmul.choosers)),
      table(launcher.allocateScratch(b.getI32Type(), rows * kCount + 1)) {
  launcher.launch("segments", {Index(b, 1), Index(b, kThreads), kThreads},
                  [&] { list(matmul, length); });
}

Index Segments::load(int64_t column, Index row) const {
  return toIndex(
      b, {b, b.create<memref::LoadOp>(table, Value(rows * column + row))});
}

void Segments::store(int64_t column, Index row, Index value) const {
  b.create<memref::StoreOp>(toInt32(b, value), table,
                            Value(rows * column + row));
}

void Segments::list(const gpu::Matmul &matmul, Index length) const {
  // How many groups have been found, and how many segments.
  Value counts = launcher.getShared(0, b.getI32Type(), 2);
  auto take = [&](int64_t which, Index amount) {
    return toIndex(b, {b, b.create<memref::AtomicRMWOp>(
                              arith::AtomicRMWKind::addi, toInt32(b, amount),
                              counts, Value(Index(b, which)))});
  };
  auto read = [&](int64_t which) {
    return toIndex(
        b, {b, b.create<memref::LoadOp>(counts, Value(Index(b, which)))});
  };
  Index thread = launcher.getThread();
  when(b, thread < 2, [&] {
    b.create<memref::StoreOp>(toInt32(b, 0), counts, Value(thread));
  });
  launcher.synchronize();

  gpu::Point origin = matmul.getOrigin(Index(b, 0));
  forRange(b, thread, rows, kThreads, [&](Index row) {
    Value goesOn = matmul.getChoice(origin, row)
                       .equals(matmul.getChoice(origin, (row - 1).max(0)));
    when(b, either(b, row.equals(0), negate(b, goesOn)),
         [&] { store(kGroupStarts, take(0, Index(b, 1)), row); });
  });
  launcher.synchronize();

  Index groups = read(0);
  forRange(b, thread, groups, kThreads, [&](Index group) {
    Index begin = load(kGroupStarts, group);
    Index end(b, forRange(b, 0, groups, 1, Value(rows),
                          [&](Index other, ValueRange least) {
                            Index start = load(kGroupStarts, other);
                            return Values{start.min(least[0]).onlyIf(
                                begin < start, least[0])};
                          })[0]);
    Index segments = (end - begin).ceilDiv(length), first = take(1, segments);
    forRange(b, 0, segments, 1, [&](Index i) {
      store(kBegins, first + i, begin + i * length);
      store(kEnds, first + i, (begin + (i + 1) * length).min(end));
    });
  });
  launcher.synchronize();
  when(b, thread.equals(0), [&] { store(kCount, Index(b, 0), read(1)); });
}

Index Segments::count() const { return load(kCount, Index(b, 0)); }

std::pair<Index, Index> Segments::get(Index segment) const {
  return {load(kBegins, segment), load(kEnds, segment)};
}

} // namespace tercet::hopper
