#include "compiler/weights/Initializers.h"

#include "compiler/TemporaryFolder.h"
#include "compiler/ir/Constants.h"
#include "compiler/ir/Program.h"
#include "runtime/Session.h"
#include "runtime/artifact/Writer.h"

#include "absl/status/status_macros.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;

namespace tercet {

namespace {

using SharedProgram = std::shared_ptr<const Program>;

absl::StatusOr<SharedProgram> load(const artifact::Contents &contents) {
  TemporaryFolder folder;
  if (llvm::Error error = folder.create())
    return absl::UnavailableError(toString(std::move(error)));
  std::string path = folder.getPath("initializer.tct");
  ABSL_RETURN_IF_ERROR(artifact::write(contents, path));
  return Program::load(path);
}

/// A session lasts for one call, so that its pool of memory goes with the
/// result.
absl::StatusOr<Bytes> run(const SharedProgram &program, const Driver &driver,
                          ArrayRef<ElementsAttr> weights) {
  std::vector<Bytes> contents;
  std::vector<Tensor> inputs;
  for (auto [weight, parameter] :
       llvm::zip_equal(weights, program->signature.getInputs())) {
    std::span<const char> bytes =
        contents.emplace_back(getBufferContents(weight)).data;
    ABSL_ASSIGN_OR_RETURN(
        inputs.emplace_back(),
        Tensor::borrow(*parameter.type, weight.getShapedType().getShape(),
                       const_cast<char *>(bytes.data()), bytes.size()));
  }
  ABSL_ASSIGN_OR_RETURN(
      std::unique_ptr<Session> session,
      Session::create(program, std::array{DeviceId{&driver, 0}}, {}));
  auto output = std::make_shared<Tensor>();
  ABSL_RETURN_IF_ERROR(
      session->call(llvm::to_vector(llvm::make_pointer_range(inputs)),
                    std::array{output.get()}));
  DeviceMemory memory = output->getContents();
  return Bytes{{static_cast<const char *>(memory.address), memory.size},
               output};
}

ElementsAttr defer(func::CallOp call, const SharedProgram &program,
                   const Driver &driver) {
  auto weights = llvm::map_to_vector(call.getOperands(), [](Value weight) {
    return cast<ElementsAttr>(
        weight.getDefiningOp<arith::ConstantOp>().getValue());
  });
  return createLazyParameter(
      cast<ShapedType>(call.getType(0)), call.getCallee(),
      [program, &driver, weights, where = describeLocation(call.getLoc())] {
        absl::StatusOr<Bytes> bytes = run(program, driver, weights);
        // An initialiser has no checks, so only the machine can fail it.
        if (!bytes.ok())
          llvm::report_fatal_error(
              Twine(where) + ": cannot compute this from the weights: " +
                  bytes.status().message(),
              /*gen_crash_diag=*/false);
        return *bytes;
      });
}

} // namespace

LogicalResult bindInitializers(ModuleOp module, const Driver &driver,
                               CompileForHost compile) {
  llvm::StringMap<SharedProgram> programs;
  for (auto function :
       llvm::make_early_inc_range(module.getOps<func::FuncOp>())) {
    StringRef name = function.getName();
    if (name == kEntryName)
      continue;
    OwningOpRef<ModuleOp> own = ModuleOp::create(function.getLoc());
    function->moveBefore(own->getBody(), own->getBody()->end());
    function.setName(kEntryName);
    function.setPublic();
    FailureOr<artifact::Contents> contents = compile(*own, name);
    if (failed(contents))
      return failure();
    absl::StatusOr<SharedProgram> program = load(*contents);
    if (!program.ok())
      return emitError(own->getLoc(), StringRef(program.status().message()));
    programs[name] = *program;
  }
  module.walk([&](func::CallOp call) {
    IRRewriter(call).replaceOpWithNewOp<arith::ConstantOp>(
        call, defer(call, programs[call.getCallee()], driver));
  });
  return success();
}

} // namespace tercet
