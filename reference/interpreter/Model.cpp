#include "reference/interpreter/Model.h"

#include "compiler/frontend/Import.h"
#include "compiler/frontend/Signature.h"
#include "compiler/ir/ErrorLog.h"
#include "reference/interpreter/IndexLimit.h"
#include "reference/interpreter/Interpreter.h"
#include "runtime/error/Printable.h"

#include "absl/status/status_macros.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace tercet::reference {

struct Model::Imported {
  MLIRContext context{MLIRContext::Threading::DISABLED};
  OwningOpRef<ModuleOp> module;
  func::FuncOp entry;
};

absl::StatusOr<Model> Model::load(const std::string &path,
                                  const CompileOptions &options,
                                  bool exposesValues) {
  Model model;
  constexpr int kBf16Bits = 8, kTf32Bits = 11;
  model.factorBits = options.allowBf16   ? kBf16Bits
                     : options.allowTf32 ? kTf32Bits
                                         : 0;
  model.allowsFp8Sums = options.allowFp8Sums;
  model.allowsFlashRounding = options.allowFlashRounding;
  model.imported = std::make_shared<Imported>();
  auto &[context, module, entry] = *model.imported;
  ErrorLog errors(context);
  module = importModel(path, context,
                       {.freeDimensions = options.freeDimensions,
                        .exposesValues = exposesValues,
                        .quantize = options.quantize,
                        .activations = options.activations,
                        .cacheType = options.cacheType});
  if (module)
    entry = module->lookupSymbol<func::FuncOp>(kEntryName);
  artifact::Contents contents;
  if (!entry || failed(describeSignature(entry, options, contents)))
    return absl::InvalidArgumentError(errors.getText());
  ABSL_ASSIGN_OR_RETURN(model.signature, Signature::create(contents));
  return model;
}

static std::vector<Array> run(Interpreter &in, Block &body,
                              std::span<Tensor *const> inputs) {
  for (auto [argument, input] : llvm::zip(body.getArguments(), inputs))
    in.getArray(argument) = Array::borrow(*input);
  std::vector<Array> outputs = in.call(body);
  for (const Array &output : outputs) {
    // Writing an output out takes memory even if nothing has been put in it.
    requireMemory(output.getCount(), sizeof(uint64_t));
    for (int64_t offset = 0; in.mayFail && offset < output.getCount(); ++offset)
      in.need(output.get(offset));
  }
  return outputs;
}

Block &Model::getBody() const { return imported->entry.front(); }

int64_t Model::countWeights() const {
  int64_t count = 0;
  imported->entry.walk([&](arith::ConstantOp op) {
    if (auto elements = dyn_cast<ElementsAttr>(op.getValue());
        elements && !elements.isSplat())
      count += elements.getNumElements();
  });
  return count;
}

void Model::configure(Interpreter &in) const {
  in.factorBits = factorBits;
  in.allowsFp8Sums = allowsFp8Sums;
  in.allowsFlashRounding = allowsFlashRounding;
}

Evaluation Model::evaluate(std::span<Tensor *const> inputs,
                           Latitude::Policy policy) const {
  Evaluation evaluation{signature.check(inputs)};
  if (!evaluation.status.ok())
    return evaluation;
  Interpreter in(policy);
  configure(in);
  try {
    evaluation.outputs = run(in, getBody(), inputs);
  } catch (const Refusal &refusal) {
    evaluation.status = {refusal.code, printable(refusal.message)};
  } catch (const std::bad_alloc &) {
    evaluation.status = absl::ResourceExhaustedError("out of memory");
  }
  evaluation.mayFail = in.mayFail;
  evaluation.mayDiverge = in.mayDiverge;
  return evaluation;
}

std::optional<int64_t>
Model::guessIndexLimit(size_t position, std::span<const Sizes> shapes) const {
  return reference::guessIndexLimit(imported->entry, position, shapes);
}

} // namespace tercet::reference
