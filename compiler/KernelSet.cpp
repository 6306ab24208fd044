#include "compiler/KernelSet.h"

#include "compiler/Dump.h"
#include "compiler/Tuning.h"
#include "compiler/ir/Program.h"
#include "compiler/weights/PackedLookups.h"

#include "mlir/IR/Threading.h"

using namespace mlir;

namespace tercet {

namespace {

/// What every key of a generator's code starts with.
std::string describeTarget(StringRef target, const CodeGenerator &generator) {
  const CompileOptions &options = generator.options;
  // The code is the same whether it is cached or not.
  auto disabled = llvm::to_vector_of<StringRef>(options.disabled);
  llvm::erase(disabled, "kernel-cache");
  return llvm::formatv("{0};{1};{2};{3};{4};{5};{6};{7};{8}", target,
                       llvm::join(disabled, ","), options.checkAlignment,
                       options.allowTf32, options.allowFp8Sums,
                       options.allowFlashRounding, options.allowBf16,
                       options.invariantRows, options.thresholdSeed);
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

} // namespace

LogicalResult KernelSet::emit(MLIRContext &context, StringRef target,
                              ArrayRef<func::FuncOp> given) {
  SmallVector<func::FuncOp> kernels(given);
  const CompileOptions &options = generator->options;
  prefix = describeTarget(target, *generator);
  configurations.resize(kernels.size());
  keys.resize(kernels.size());
  emitted.resize(kernels.size());
  compiled.resize(kernels.size());
  auto emitAs = [&](size_t i, const Configuration &configuration) {
    configurations[i] = configuration.print();
    compiled[i].symbol = computeKey(
        {prefix, generator->describeFor(kernels[i], configurations[i]),
         describeKernel(kernels[i], options), configurations[i]});
    FailureOr<EmittedKernel> result =
        generator->emit(kernels[i], configuration, compiled[i].symbol);
    if (failed(result))
      return failure();
    emitted[i] = std::move(*result);
    return success();
  };
  auto emitOne = [&](size_t i) noexcept {
    Configuration chosen = generator->choose(kernels[i]);
    if (!options.tuning.empty() || !options.keysPath.empty())
      keys[i] = computeKey({target,
                            generator->describeFor(kernels[i], chosen.print()),
                            describeKernel(kernels[i], options)});
    if (auto tuned = options.tuning.find(keys[i]);
        tuned != options.tuning.end()) {
      std::optional<Configuration> parsed = Configuration::parse(tuned->second);
      if (!parsed)
        return LogicalResult(
            emitError(UnknownLoc::get(&context), "the tuning file holds '")
            << tuned->second << "', which is no configuration");
      chosen = *parsed;
    }
    if (options.variation != 0)
      chosen = vary(*generator, kernels[i], chosen, options.variation);
    if (options.configurationSeed != 0 &&
        succeeded(emitAs(i, chosen.draw(options.configurationSeed))))
      return success();
    return emitAs(i, chosen);
  };
  if (failed(failableParallelForEachN(&context, 0, kernels.size(), emitOne)))
    return failure();
  if (options.isEnabled(kPackedLookups))
    for (auto [i, shared] :
         llvm::enumerate(findPackedLookups(given, getPackings()))) {
      if (shared.empty())
        continue;
      OwningOpRef<func::FuncOp> changed = lookUpInPacked(given[i], shared);
      kernels[i] = *changed;
      if (failed(emitOne(i)))
        return failure();
      emitted[i].packings.insert(shared.begin(), shared.end());
      emitted[i].path += ", in a packed weight";
    }
  return dump(UnknownLoc::get(&context), options, target + "-kernels.mlir",
              [&](raw_ostream &out) {
                for (EmittedKernel &kernel : emitted) {
                  kernel.module->print(out, OpPrintingFlags().useLocalScope());
                  out << '\n';
                }
              });
}

std::vector<Packings> KernelSet::getPackings() const {
  std::vector<Packings> packings;
  packings.reserve(emitted.size());
  for (const EmittedKernel &kernel : emitted)
    packings.push_back(kernel.packings);
  return packings;
}

bool KernelSet::isSameAs(const KernelSet &other) const {
  return prefix == other.prefix &&
         std::ranges::equal(compiled, other.compiled, {},
                            &CompiledKernel::symbol, &CompiledKernel::symbol);
}

void KernelSet::addJobs(std::vector<Job> &jobs) {
  // Routines are the largest jobs, so they start first.
  std::map<std::string, Compilation> wanted;
  for (EmittedKernel &kernel : emitted)
    wanted.merge(kernel.routines);
  routines.resize(wanted.size());
  for (auto [routine, objects] : llvm::zip(wanted, routines))
    jobs.push_back({computeKey({prefix, generator->describe(), routine.first}),
                    routine.second, &objects});
  for (auto [kernel, code] : llvm::zip(emitted, compiled))
    jobs.push_back({code.symbol, kernel.compile, &code.objects});
}

FailureOr<artifact::Executable> KernelSet::link() const {
  FailureOr<artifact::Executable> executable =
      generator->link(compiled, routines);
  if (failed(executable))
    return failure();
  executable->configurations = configurations;
  for (const EmittedKernel &kernel : emitted)
    executable->paths.push_back(kernel.path);
  return executable;
}

} // namespace tercet
