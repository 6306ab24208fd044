#include "conformance/harness/GuardedBuffer.h"

#include "llvm/Support/ErrorHandling.h"
#include "llvm/Support/MathExtras.h"
#include "llvm/Support/Process.h"

#include <algorithm>
#include <sys/mman.h>

namespace tercet::conformance {

constexpr size_t kLine = 64;
constexpr char kFiller = '\xFF';

GuardedBuffer::GuardedBuffer(std::span<const char> contents,
                             int64_t misalignment) {
  using llvm::sys::Memory;
  size_t page = llvm::sys::Process::getPageSizeEstimate();
  size_t offset = static_cast<size_t>(misalignment) % kLine;
  size_t lines = llvm::alignTo(offset + contents.size(), kLine);
  size_t size = llvm::alignTo(lines + kLine, page);
  std::error_code error;
  pages = llvm::sys::OwningMemoryBlock(Memory::allocateMappedMemory(
      size + 2 * page, nullptr, Memory::MF_READ | Memory::MF_WRITE, error));
  auto *base = static_cast<char *>(pages.base());
  if (error || mprotect(base, page, PROT_NONE) != 0 ||
      mprotect(base + page + size, page, PROT_NONE) != 0)
    llvm::report_bad_alloc_error("cannot map a guarded buffer");
  accessible = {base + page, size};
  bytes = accessible.subspan(size - lines + offset, contents.size());
  std::ranges::fill(accessible, kFiller);
  std::ranges::copy(contents, bytes.begin());
}

bool GuardedBuffer::areSurroundingsIntact() const {
  auto isFiller = [](char byte) { return byte == kFiller; };
  return std::all_of(accessible.data(), bytes.data(), isFiller) &&
         std::all_of(bytes.data() + bytes.size(),
                     accessible.data() + accessible.size(), isFiller);
}

} // namespace tercet::conformance
