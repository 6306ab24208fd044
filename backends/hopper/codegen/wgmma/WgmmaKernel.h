// The path `wgmma`, and its settings:
//
//   rows     of a block's tile: 64 for each consumer warpgroup
//   columns  of a tile. Of several, a launch takes the one that suits its sizes

#ifndef TERCET_BACKENDS_HOPPER_CODEGEN_WGMMA_WGMMAKERNEL_H
#define TERCET_BACKENDS_HOPPER_CODEGEN_WGMMA_WGMMAKERNEL_H

#include "backends/hopper/codegen/HopperLauncher.h"
#include "compiler/codegen/Configuration.h"
#include "compiler/codegen/gpu/Matvec.h"

namespace tercet::hopper {

/// Nothing if tensor cores cannot take the matmul. Without `mayUseRegisters`,
/// no WGMMA has an operand in registers.
std::optional<Configuration> chooseWgmma(HopperLauncher &launcher,
                                         gpu::Matmul &matmul,
                                         bool mayUseRegisters);

/// Describes what it has built.
std::string emitWgmma(HopperLauncher &launcher, gpu::Matmul &matmul,
                      bool mayUseRegisters, const ConfigurationReader &reader);

/// As `TensorCores::createMatvec`.
std::unique_ptr<gpu::Matvec> createMatvec(HopperLauncher &launcher,
                                          const gpu::Matmul &matmul, int thin,
                                          bool mayUseRegisters,
                                          const ConfigurationReader &reader);

} // namespace tercet::hopper

#endif // TERCET_BACKENDS_HOPPER_CODEGEN_WGMMA_WGMMAKERNEL_H
