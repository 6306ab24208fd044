#include "cli/tools/KernelPasses.h"

#include "backends/Backends.h"
#include "compiler/Backend.h"

#include "mlir/Pass/Pass.h"

using namespace mlir;

namespace tercet {

namespace {

constexpr llvm::StringLiteral kConfigurationAttr = "tercet.configuration";

/// Runs `Derived::runOnKernel` on each private function.
template <typename Derived>
struct KernelPass : PassWrapper<Derived, OperationPass<ModuleOp>> {
  KernelPass() = default;
  KernelPass(const KernelPass &) {}

  /// A generator loads dialects, which it must not do while a pass runs.
  LogicalResult initialize(MLIRContext *context) override {
    auto backend =
        std::ranges::find(getBackends(), target.getValue(), &Backend::getName);
    if (backend == getBackends().end())
      return emitError(UnknownLoc::get(context), "there is no target '")
             << target << "'";
    CompileOptions options;
    if (!profile.empty())
      options.profiles[target] = profile;
    FailureOr<CodeGenerators> generators =
        (*backend)->createGenerators(*context, options);
    if (succeeded(generators))
      generator = std::move(generators->front());
    return generators;
  }

  void runOnOperation() override {
    for (auto kernel :
         llvm::to_vector(this->getOperation().template getOps<func::FuncOp>()))
      if (kernel.isPrivate() &&
          failed(static_cast<Derived *>(this)->runOnKernel(kernel)))
        return this->signalPassFailure();
  }

  Pass::Option<std::string> target{
      *this, "target", llvm::cl::desc("As in --target"), llvm::cl::init("cpu")};
  Pass::Option<std::string> profile{
      *this, "profile", llvm::cl::desc("As in --cpu, --vulkan or --hopper")};
  std::unique_ptr<CodeGenerator> generator;
};

struct Choose : KernelPass<Choose> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(Choose)
  StringRef getArgument() const override { return "tercet-choose"; }
  StringRef getDescription() const override {
    return "Gives each kernel a `tercet.configuration`";
  }

  LogicalResult runOnKernel(func::FuncOp kernel) const {
    kernel->setAttr(kConfigurationAttr,
                    StringAttr::get(kernel.getContext(),
                                    generator->choose(kernel).print()));
    return success();
  }
};

struct Emit : KernelPass<Emit> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(Emit)
  StringRef getArgument() const override { return "tercet-emit"; }
  StringRef getDescription() const override {
    return "Prints the code of each kernel, as its `tercet.configuration` or "
           "the option of that name says";
  }
  Emit() = default;
  Emit(const Emit &other) : KernelPass(other) {}

  LogicalResult runOnKernel(func::FuncOp kernel) const {
    auto chosen = kernel->getAttrOfType<StringAttr>(kConfigurationAttr);
    StringRef text =
        forced.empty() && chosen ? chosen.getValue() : forced.getValue();
    std::optional<Configuration> configuration = Configuration::parse(text);
    if (!configuration)
      return emitError(kernel.getLoc(), "cannot parse the configuration '")
             << text << "'";
    FailureOr<EmittedKernel> emitted =
        generator->emit(kernel, *configuration, "0");
    if (failed(emitted))
      return failure();
    emitted->module->print(llvm::outs(),
                           OpPrintingFlags().useLocalScope().assumeVerified());
    llvm::outs() << '\n';
    return success();
  }

  Option<std::string> forced{*this, "configuration",
                             llvm::cl::desc("One for every kernel")};
};

} // namespace

void registerKernelPasses() {
  PassRegistration<Choose>();
  PassRegistration<Emit>();
}

} // namespace tercet
