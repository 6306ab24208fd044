#include "compiler/Jobs.h"

#include "mlir/IR/Threading.h"

#include <mutex>

using namespace mlir;

namespace tercet {

LogicalResult runJobs(MLIRContext &context, ArrayRef<Job> jobs,
                      const CompileOptions &options, ObjectCache &cache) {
  // Variants of a target may share a kernel.
  llvm::StringMap<const Job *> firsts;
  SmallVector<const Job *> distinct;
  for (const Job &job : jobs)
    if (firsts.try_emplace(job.key, &job).second)
      distinct.push_back(&job);
  std::mutex mutex;
  int started = 0;
  auto run = [&](const Job *job) noexcept {
    {
      std::scoped_lock lock(mutex);
      options.report("kernels", started++, static_cast<int>(distinct.size()));
    }
    FailureOr<Objects> objects = cache.getOrCompile(job->key, job->compile);
    if (succeeded(objects))
      *job->objects = std::move(*objects);
    return LogicalResult(objects);
  };
  if (failed(failableParallelForEach(&context, distinct, run)))
    return failure();
  for (const Job &job : jobs)
    *job.objects = *firsts[job.key]->objects;
  return success();
}

} // namespace tercet
