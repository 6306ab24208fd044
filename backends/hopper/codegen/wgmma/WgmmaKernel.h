#ifndef TERCET_BACKENDS_HOPPER_CODEGEN_WGMMA_WGMMAKERNEL_H
#define TERCET_BACKENDS_HOPPER_CODEGEN_WGMMA_WGMMAKERNEL_H

#include "backends/hopper/codegen/HopperLauncher.h"
#include "compiler/Backend.h"

namespace tercet::hopper {

struct WgmmaKernel {
  /// As in `CompiledKernels`.
  std::string path;
  std::map<unsigned, Packing> packings;
  bool hasRegisterOperands = false;
};

/// Builds the kernel if it is a contraction that tensor cores can take. Without
/// `mayUseRegisters`, no WGMMA has an operand in registers.
std::optional<WgmmaKernel> emitWgmma(HopperLauncher &launcher,
                                     bool mayUseRegisters);

} // namespace tercet::hopper

#endif // TERCET_BACKENDS_HOPPER_CODEGEN_WGMMA_WGMMAKERNEL_H
