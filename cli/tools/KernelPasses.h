#ifndef TERCET_CLI_TOOLS_KERNELPASSES_H
#define TERCET_CLI_TOOLS_KERNELPASSES_H

namespace tercet {

/// `--tercet-choose` and `--tercet-emit`, which run those two steps of a back
/// end (compiler/Backend.h) on the kernels of a module.
void registerKernelPasses();

} // namespace tercet

#endif // TERCET_CLI_TOOLS_KERNELPASSES_H
