#ifndef TERCET_BACKENDS_HOPPER_CODEGEN_WGMMA_EXTREMESCALES_H
#define TERCET_BACKENDS_HOPPER_CODEGEN_WGMMA_EXTREMESCALES_H

#include "backends/hopper/codegen/HopperLauncher.h"
#include "backends/hopper/codegen/wgmma/Tiling.h"

namespace tercet::hopper {

/// Tensor cores multiply unscaled elements, and so miss an element that its
/// scale makes infinite. For each side whose scales are not known to be
/// moderate, this adds a launch in which a warp looks at the scales of one
/// line. If one is extreme, the warp computes that line's results again, term
/// by term as the program has them.
void redoExtremeLines(HopperLauncher &launcher, const Tiling &tiling);

/// Computes and stores one result in that way, from a line of each side.
void computeTermByTerm(Builder &b, const Tiling &tiling, Index matrix,
                       std::array<Index, 2> lines);

} // namespace tercet::hopper

#endif // TERCET_BACKENDS_HOPPER_CODEGEN_WGMMA_EXTREMESCALES_H
