#include "backends/hopper/codegen/attention/KeyTiles.h"

#include "backends/hopper/codegen/layouts/Addresses.h"
#include "backends/hopper/codegen/wgmma/Wgmma.h"
#include "compiler/codegen/FloatFields.h"
#include "compiler/codegen/KernelInterface.h"
#include "compiler/codegen/gpu/FactorReader.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace tercet::hopper {

constexpr int64_t kWarps = 16, kThreads = kWarps * gpu::kWarp;

Bits findGreatestInWarp(Builder &b, Bits word) {
  for (int64_t mask = gpu::kWarp / 2; mask > 0; mask /= 2)
    word = word.max(Value(exchangeWith(b, word, mask)));
  return word;
}

KeyTiles::KeyTiles(HopperLauncher &launcher, FlashPlan &plan, Value doubt)
    : count(plan.layout.first.count(1).ceilDiv(plan.keys)), launcher(launcher),
      b(launcher.b), plan(plan) {
  gpu::AttentionRows &layout = plan.layout;
  Index tiles = layout.countMatrices() * count;
  for (const FlashProduct *product : {&plan.scores, &plan.output})
    scratch[product == &plan.output] = launcher.allocateScratch(
        b.getI32Type(), tiles * (plan.countTileBytes(*product) / 4));
  sizes = launcher.allocateScratch(b.getI32Type(), tiles * kWarps);
  gpu::FactorReader keys(launcher, layout.first, 1, kRun, /*isAlongK=*/true),
      values(launcher, layout.second, 1, kRun, /*isAlongK=*/false);

  // Gives the greatest size that this thread has seen.
  auto pack = [&](const FlashProduct &product, const gpu::Matmul &matmul,
                  gpu::FactorReader &reader) {
    Index tile = launcher.getBlock();
    gpu::Point origin = layout.getPoint(matmul, tile / count, Index(b, 0));
    gpu::LinearMap slots = layOutBoxes(plan.keys, product.pitch, 16);
    auto memory =
        TensorView::getDense(b, getScratch(product), b.getI32Type(), {});
    LaneBuilder words(b, kRun / 2);
    auto packRun = [&](Index i, ValueRange before) {
      Index key = tile % count * plan.keys + i / product.pitch,
            k = i % product.pitch;
      Values run =
          reader.read(matmul.sides[1].value, origin, reader.isAlongK ? key : k,
                      reader.isAlongK ? k : key);
      Index word =
          tile * (plan.countTileBytes(product) / 4) +
          toIndex(b, evaluate(slots, toInt32(b, i))) / kRun * words.width;
      for (const Values &part : product.packRun(b, run, kB)) {
        words.store(memory, words.count(word), makeVector(b, part));
        word = word + plan.countPartBytes(product) / 4;
      }
      Bits greatest(b, before[0]);
      for (Value element : run)
        greatest = greatest.max(Value(product.measure(b, element, kB)));
      return Values{greatest};
    };
    return Bits(b, forRange(b, launcher.getThread() * kRun,
                            plan.keys * product.pitch, kThreads * kRun,
                            Value(toInt32(b, 0)), packRun)[0]);
  };
  launcher.launch("pack", {tiles, Index(b, kThreads), kThreads}, [&] {
    Bits ofKeys = pack(plan.scores, layout.first, keys),
         ofValues = pack(plan.output, layout.second, values);
    Bits greatest = findGreatestInWarp(
        b, ofKeys.onlyIf(
               ofValues.isBelow(FloatFields(b.getF32Type()).getInfinity()),
               Value(ofValues)));
    Index thread = launcher.getBlock() * kThreads + launcher.getThread();
    when(b, (thread % gpu::kWarp).equals(0), [&] {
      b.create<memref::StoreOp>(greatest, sizes, Value(thread / gpu::kWarp));
    });
    when(b, thread.equals(0), [&] {
      b.create<memref::StoreOp>(toInt32(b, 0), doubt, Value(thread));
    });
  });
}

Bits KeyTiles::locate(const FlashProduct &product, Index matrix,
                      Index tile) const {
  return getGlobalAddress(b, getScratch(product)) +
         toWord(b, (matrix * count + tile) * plan.countTileBytes(product));
}

Value KeyTiles::findGreatest(Index matrix) const {
  Index each = count * kWarps;
  Values own = forRange(b, launcher.getThread() % gpu::kWarp, each, gpu::kWarp,
                        Value(toInt32(b, 0)), [&](Index i, ValueRange before) {
                          Value size = b.create<memref::LoadOp>(
                              sizes, Value(matrix * each + i));
                          return Values{Bits(b, size).max(before[0])};
                        });
  return findGreatestInWarp(b, {b, own[0]}).as(b.getF32Type());
}

} // namespace tercet::hopper
