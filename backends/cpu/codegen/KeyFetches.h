#ifndef TERCET_BACKENDS_CPU_CODEGEN_KEYFETCHES_H
#define TERCET_BACKENDS_CPU_CODEGEN_KEYFETCHES_H

#include "backends/cpu/codegen/MatmulScope.h"

namespace tercet::cpu {

/// Fetches the key or the value that attention will read some way after the
/// one at `point`, if each is contiguous. `overKeys` is the product's n or k.
///
/// A step of decoding reads each once, from memory, and hardware does not fetch
/// past the end of a page of memory, let alone through a page table.
void fetchLaterKey(MatmulScope &product, Point point, unsigned overKeys);

} // namespace tercet::cpu

#endif // TERCET_BACKENDS_CPU_CODEGEN_KEYFETCHES_H
