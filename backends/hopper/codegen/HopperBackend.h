#ifndef TERCET_BACKENDS_HOPPER_CODEGEN_HOPPERBACKEND_H
#define TERCET_BACKENDS_HOPPER_CODEGEN_HOPPERBACKEND_H

namespace tercet {
class Backend;
} // namespace tercet

namespace tercet::hopper {

const Backend *getBackend();

} // namespace tercet::hopper

#endif // TERCET_BACKENDS_HOPPER_CODEGEN_HOPPERBACKEND_H
