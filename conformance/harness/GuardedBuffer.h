#ifndef TERCET_CONFORMANCE_HARNESS_GUARDEDBUFFER_H
#define TERCET_CONFORMANCE_HARNESS_GUARDEDBUFFER_H

#include "llvm/Support/Memory.h"

#include <span>

namespace tercet::conformance {

/// A copy of some bytes, around which a stray access shows: what lies beside
/// them reads as NaN, and a page that faults follows within 64 bytes.
class GuardedBuffer {
public:
  GuardedBuffer(std::span<const char> contents, int64_t misalignment);

  std::span<char> getBytes() const { return bytes; }
  bool areSurroundingsIntact() const;

private:
  llvm::sys::OwningMemoryBlock pages;
  std::span<char> accessible;
  std::span<char> bytes;
};

} // namespace tercet::conformance

#endif // TERCET_CONFORMANCE_HARNESS_GUARDEDBUFFER_H
