// Attention on tensor cores, after FlashAttention-3. It is three launches:
//
//   pack     keys and values, from any layout or page, into tiles (KeyTiles.h)
//   flash    a block for each band of rows. A producer brings the tiles by TMA,
//            and each consumer warpgroup has 64 rows:
//              for each tile that the mask does not hide (LiveTiles.h)
//                scores = queries x keys       both from shared memory
//                update each row's maximum and sum
//                output += shares x values     the shares from registers
//   repair   does nothing, unless an element was not moderate (FlashPlan.h)
//
// A program that rounds its shares needs each row's whole sum first. It takes
// one sweep more for that, unless `--flash-rounding` lets it round sooner.

#ifndef TERCET_BACKENDS_HOPPER_CODEGEN_ATTENTION_FLASHKERNEL_H
#define TERCET_BACKENDS_HOPPER_CODEGEN_ATTENTION_FLASHKERNEL_H

#include "backends/hopper/codegen/HopperLauncher.h"

namespace tercet::hopper {

/// An `i1`: whether it can take the launch's sizes.
mlir::Value suitsFlash(gpu::Launcher &launcher, const Attention &attention);
/// Describes what it has built.
std::string emitFlash(HopperLauncher &launcher, const Attention &attention);

} // namespace tercet::hopper

#endif // TERCET_BACKENDS_HOPPER_CODEGEN_ATTENTION_FLASHKERNEL_H
