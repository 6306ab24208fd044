#include "compiler/frontend/checkpoint/CheckpointImport.h"

#include "compiler/frontend/builder/Cleanup.h"
#include "compiler/frontend/checkpoint/Layers.h"

using namespace mlir;

OwningOpRef<ModuleOp> tercet::importCheckpoint(StringRef path,
                                               MLIRContext &context,
                                               const ImportOptions &options) {
  using namespace frontend;
  Branches branches;
  frontend::Builder builder(context, branches);
  Problem problem;
  auto refuse = [&] {
    builder.error() << problem.text;
    return nullptr;
  };
  Checkpoint checkpoint(path, problem);
  if (problem)
    return refuse();
  Decoder decoder = describeDecoder(*checkpoint.settings, checkpoint.isGguf);
  if (problem)
    return refuse();

  OwningOpRef<ModuleOp> module = ModuleOp::create(builder.ir.getLoc());
  Generation generation(builder, *module, decoder.context);
  Weights weights = readWeights(builder, checkpoint, decoder, options);
  if (problem)
    return refuse();
  FailureOr<Tensor> logits =
      computeLogits(builder, decoder, weights, generation,
                    options.splitsTensors ? std::max(options.devices, 1) : 1,
                    options.usesCollectives);
  if (failed(logits) || failed(generation.finish(*logits)))
    return nullptr;
  eraseRedundantOps(*module);
  if (options.splitsTensors)
    (*module)->setAttr(kAlreadySplitAttr, builder.ir.getUnitAttr());
  return module;
}
