#include "compiler/devices/Placements.h"

#include "compiler/ir/Ops.h"
#include "compiler/ir/Program.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace tercet {

static artifact::Transfer describe(Operation *op, Type contents,
                                   uint32_t source, uint32_t target,
                                   uint32_t executor) {
  auto type = cast<RankedTensorType>(contents);
  auto sizes = llvm::map_to_vector(type.getShape(), [](int64_t size) {
    return ShapedType::isDynamic(size) ? "?" : std::to_string(size);
  });
  return {
      .source = source,
      .target = target,
      .executor = executor,
      .type = llvm::formatv("{0}[{1}]", type.getElementType(),
                            llvm::join(sizes, ", ")),
      .bytes = static_cast<uint64_t>(
          countStaticBytes(type.getShape(), type.getElementType()).value_or(0)),
      .isDynamic = !type.hasStaticShape(),
      .origin = describeLocation(op->getLoc())};
}

/// The host program has a position for each shard.
static std::vector<artifact::Parameter *>
listByPosition(std::vector<artifact::Parameter> &parameters) {
  std::vector<artifact::Parameter *> all;
  for (artifact::Parameter &parameter : parameters)
    all.insert(all.end(), parameter.countShards(), &parameter);
  return all;
}

void describePlacements(ModuleOp module, artifact::Contents &contents) {
  llvm::StringMap<uint32_t> ordinals;
  for (const std::string &name : contents.kernelNames)
    ordinals.try_emplace(name, ordinals.size());
  std::vector<artifact::Placement> &all = contents.placements;
  auto on = [&](uint64_t device) -> artifact::Placement & {
    all.resize(std::max<size_t>(all.size(), device + 1));
    return all[device];
  };
  auto note = [&](artifact::Parameter &parameter, uint64_t device) {
    on(device);
    if (parameter.parts.empty())
      parameter.device = device;
  };
  std::vector<artifact::Parameter *> inputs = listByPosition(contents.inputs),
                                     outputs = listByPosition(contents.outputs);
  module.walk([&](Operation *operation) {
    TypeSwitch<Operation *>(operation)
        .Case([&](InputOp op) {
          note(*inputs[op.getPosition()], op.getDevice());
        })
        .Case([&](OutputOp op) {
          note(*outputs[op.getPosition()], op.getDevice());
        })
        .Case([&](WeightOp op) {
          on(op.getDevice()).constants.push_back(op.getSlot().value_or(0));
        })
        .Case([&](LaunchOp op) {
          on(op.getDevice()).kernels.push_back(ordinals.lookup(op.getKernel()));
        })
        .Case([&](SendOp op) {
          on(op.getDevice());
          contents.transfers.push_back(
              describe(op, op.getContents(), op.getFrom(), op.getDevice(),
                       op->getParentOfType<ExecuteOp>().getDevice()));
        })
        .Case([&](ExchangeOp op) {
          for (int64_t source : op.getDevices())
            for (int64_t target : op.getDevices())
              if (on(target); source != target)
                contents.transfers
                    .emplace_back(describe(op, op.getContents(), source, target,
                                           op.getPull() ? target : source))
                    .collective = op.getKind();
        });
  });
  for (artifact::Placement &placement : all)
    for (std::vector<uint32_t> *list :
         {&placement.constants, &placement.kernels}) {
      llvm::sort(*list);
      list->erase(llvm::unique(*list), list->end());
    }
  if (all.size() == 1)
    all.clear();
}

} // namespace tercet
