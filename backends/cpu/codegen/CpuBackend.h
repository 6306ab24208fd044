#ifndef TERCET_BACKENDS_CPU_CODEGEN_CPUBACKEND_H
#define TERCET_BACKENDS_CPU_CODEGEN_CPUBACKEND_H

namespace tercet {
class Backend;
} // namespace tercet

namespace tercet::cpu {

const Backend *getBackend();

} // namespace tercet::cpu

#endif // TERCET_BACKENDS_CPU_CODEGEN_CPUBACKEND_H
