// Compilations that do not depend on each other, and so share the threads.

#ifndef TERCET_COMPILER_JOBS_H
#define TERCET_COMPILER_JOBS_H

#include "compiler/ObjectCache.h"

namespace tercet {

struct Job {
  /// Its code's name in the cache.
  std::string key;
  Compilation compile;
  /// Gets the code.
  Objects *objects;
};

/// Starts them in order on the context's threads, so the largest should be
/// first. Those that the cache has are not compiled.
mlir::LogicalResult runJobs(mlir::MLIRContext &context,
                            llvm::ArrayRef<Job> jobs,
                            const CompileOptions &options, ObjectCache &cache);

} // namespace tercet

#endif // TERCET_COMPILER_JOBS_H
