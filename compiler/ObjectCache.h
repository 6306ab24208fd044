#ifndef TERCET_COMPILER_OBJECTCACHE_H
#define TERCET_COMPILER_OBJECTCACHE_H

#include "compiler/Backend.h"

#include <atomic>

namespace tercet {

/// A digest of `parts`, in hexadecimal.
std::string computeKey(llvm::ArrayRef<llvm::StringRef> parts);

/// Compiled code, kept on disk from one compilation to the next. An entry is a
/// file, named by a digest of its key and of the compiler's own program.
///
/// There are no locks. An entry ends with a checksum, so one that is half
/// written, by a process that is still at work or was killed, is a miss like
/// any other. Where the folder cannot be used, everything is a miss.
class ObjectCache {
public:
  /// Reads `TERCET_KERNEL_CACHE` and `TERCET_KERNEL_CACHE_MB`. A dump is made
  /// as code is compiled, so it turns the cache off.
  static mlir::FailureOr<std::unique_ptr<ObjectCache>>
  open(mlir::MLIRContext &context, const CompileOptions &options);
  /// Removes the entries that were used longest ago, until the rest fit the
  /// limit.
  ~ObjectCache();

  /// Any thread may call this.
  mlir::FailureOr<Objects> getOrCompile(llvm::StringRef key,
                                        const Compilation &compile);

private:
  /// Empty if the cache is off.
  std::string folder;
  std::string compiler;
  uint64_t limit = 0;
  std::atomic<bool> hasGrown = false;
};

} // namespace tercet

#endif // TERCET_COMPILER_OBJECTCACHE_H
