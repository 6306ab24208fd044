#include "compiler/Jobs.h"

#include "mlir/IR/Threading.h"

#include <mutex>

using namespace mlir;

namespace tercet {

LogicalResult runJobs(MLIRContext &context, ArrayRef<Job> jobs,
                      const CompileOptions &options, ObjectCache &cache) {
  std::mutex mutex;
  int started = 0;
  return failableParallelForEach(&context, jobs, [&](const Job &job) noexcept {
    {
      std::scoped_lock lock(mutex);
      options.report("kernels", started++, static_cast<int>(jobs.size()));
    }
    FailureOr<Objects> objects = cache.getOrCompile(job.key, job.compile);
    if (succeeded(objects))
      *job.objects = std::move(*objects);
    return LogicalResult(objects);
  });
}

} // namespace tercet
