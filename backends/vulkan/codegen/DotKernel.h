// The path `dots`: tiles as for `fma` (compiler/codegen/gpu/Choose.h), of words
// that each hold four bytes along k. It has the same setting `thin`.

#ifndef TERCET_BACKENDS_VULKAN_CODEGEN_DOTKERNEL_H
#define TERCET_BACKENDS_VULKAN_CODEGEN_DOTKERNEL_H

#include "compiler/codegen/gpu/Choose.h"

namespace tercet::vulkan {

/// Nothing unless signed bytes hold both factors, with or without their scales.
std::optional<Configuration> chooseDots(const gpu::Matmul &matmul);

void emitDots(gpu::Launcher &launcher, gpu::Matmul &matmul,
              const ConfigurationReader &reader);

} // namespace tercet::vulkan

#endif // TERCET_BACKENDS_VULKAN_CODEGEN_DOTKERNEL_H
