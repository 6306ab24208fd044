#include "compiler/CompileKernels.h"

#include "compiler/Dump.h"
#include "compiler/ir/Program.h"

#include "mlir/IR/Threading.h"

#include <mutex>

using namespace mlir;

namespace tercet {

namespace {

/// What every key of a generator's code starts with.
std::string describeTarget(StringRef target, const CodeGenerator &generator) {
  const CompileOptions &options = generator.options;
  // The code is the same whether it is cached or not.
  auto disabled = llvm::to_vector_of<StringRef>(options.disabled);
  llvm::erase(disabled, "kernel-cache");
  return llvm::formatv("{0};{1};{2};{3};{4};{5}", target, generator.describe(),
                       llvm::join(disabled, ","), options.checkAlignment,
                       options.allowTf32, options.allowFp8Sums);
}

/// All of the kernel that its code depends on, which leaves out its ordinal.
std::string describeKernel(func::FuncOp kernel, const CompileOptions &options) {
  OwningOpRef<func::FuncOp> anonymous = kernel.clone();
  anonymous->setName("kernel");
  std::string text = printForComparison(*anonymous);
  // Those checks come too late to be numbered, and so name their nodes
  // themselves.
  if (options.checkAlignment)
    kernel.walk(
        [&](Operation *op) { text += describeLocation(op->getLoc()) + '\n'; });
  return text;
}

struct Job {
  std::string key;
  const Compilation *compile;
  Objects *objects;
};

LogicalResult runJobs(MLIRContext &context, ArrayRef<Job> jobs,
                      const CompileOptions &options, ObjectCache &cache) {
  std::mutex mutex;
  int started = 0;
  return failableParallelForEach(&context, jobs, [&](const Job &job) noexcept {
    {
      std::scoped_lock lock(mutex);
      options.report("kernels", started++, static_cast<int>(jobs.size()));
    }
    FailureOr<Objects> objects = cache.getOrCompile(job.key, *job.compile);
    if (succeeded(objects))
      *job.objects = std::move(*objects);
    return LogicalResult(objects);
  });
}

} // namespace

FailureOr<CompiledKernels> compileKernels(MLIRContext &context,
                                          StringRef target,
                                          const CodeGenerator &generator,
                                          ArrayRef<func::FuncOp> kernels,
                                          ObjectCache &cache) {
  const CompileOptions &options = generator.options;
  std::string prefix = describeTarget(target, generator);
  std::vector<std::string> configurations(kernels.size());
  std::vector<EmittedKernel> emitted(kernels.size());
  std::vector<CompiledKernel> compiled(kernels.size());
  auto emit = [&](size_t i) noexcept {
    Configuration configuration = generator.choose(kernels[i]);
    configurations[i] = configuration.print();
    compiled[i].symbol = computeKey(
        {prefix, describeKernel(kernels[i], options), configurations[i]});
    FailureOr<EmittedKernel> result =
        generator.emit(kernels[i], configuration, compiled[i].symbol);
    if (failed(result))
      return failure();
    emitted[i] = std::move(*result);
    return success();
  };
  auto printAll = [&](raw_ostream &out) {
    for (EmittedKernel &kernel : emitted) {
      kernel.module->print(out, OpPrintingFlags().useLocalScope());
      out << '\n';
    }
  };
  if (failed(failableParallelForEachN(&context, 0, kernels.size(), emit)) ||
      failed(dump(UnknownLoc::get(&context), options, target + "-kernels.mlir",
                  printAll)))
    return failure();

  // Routines are the largest jobs, so they start first.
  std::map<std::string, Compilation> routines;
  for (EmittedKernel &kernel : emitted)
    routines.merge(kernel.routines);
  std::vector<Objects> routineObjects(routines.size());
  std::vector<Job> jobs;
  for (auto [routine, objects] : llvm::zip(routines, routineObjects))
    jobs.push_back(
        {computeKey({prefix, routine.first}), &routine.second, &objects});
  for (auto [kernel, code] : llvm::zip(emitted, compiled))
    jobs.push_back({code.symbol, &kernel.compile, &code.objects});
  if (failed(runJobs(context, jobs, options, cache)))
    return failure();

  FailureOr<artifact::Executable> executable =
      generator.link(compiled, routineObjects);
  if (failed(executable))
    return failure();
  CompiledKernels result{std::move(*executable), {}};
  result.executable.configurations = std::move(configurations);
  for (EmittedKernel &kernel : emitted) {
    result.executable.paths.push_back(std::move(kernel.path));
    result.packings.push_back(std::move(kernel.packings));
  }
  return result;
}

} // namespace tercet
