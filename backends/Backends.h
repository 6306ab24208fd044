#ifndef TERCET_BACKENDS_BACKENDS_H
#define TERCET_BACKENDS_BACKENDS_H

#include <span>

namespace tercet {

class Backend;

/// Every target that the compiler has.
std::span<const Backend *const> getBackends();

} // namespace tercet

#endif // TERCET_BACKENDS_BACKENDS_H
