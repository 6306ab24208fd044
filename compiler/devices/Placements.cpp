#include "compiler/devices/Placements.h"

#include "compiler/ir/Ops.h"
#include "compiler/ir/Program.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace tercet {

static artifact::Transfer describe(SendOp op) {
  auto type = cast<RankedTensorType>(op.getContents());
  auto sizes = llvm::map_to_vector(type.getShape(), [](int64_t size) {
    return ShapedType::isDynamic(size) ? "?" : std::to_string(size);
  });
  return {
      .source = static_cast<uint32_t>(op.getFrom()),
      .target = static_cast<uint32_t>(op.getDevice()),
      .executor =
          static_cast<uint32_t>(op->getParentOfType<ExecuteOp>().getDevice()),
      .type = llvm::formatv("{0}[{1}]", type.getElementType(),
                            llvm::join(sizes, ", ")),
      .bytes = static_cast<uint64_t>(
          countStaticBytes(type.getShape(), type.getElementType()).value_or(0)),
      .isDynamic = !type.hasStaticShape(),
      .origin = describeLocation(op.getLoc())};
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
  module.walk([&](Operation *operation) {
    TypeSwitch<Operation *>(operation)
        .Case([&](InputOp op) {
          on(contents.inputs[op.getPosition()].device = op.getDevice());
        })
        .Case([&](OutputOp op) {
          on(contents.outputs[op.getPosition()].device = op.getDevice());
        })
        .Case([&](WeightOp op) {
          on(op.getDevice()).constants.push_back(op.getSlot().value_or(0));
        })
        .Case([&](LaunchOp op) {
          on(op.getDevice()).kernels.push_back(ordinals.lookup(op.getKernel()));
        })
        .Case([&](SendOp op) {
          on(op.getDevice());
          contents.transfers.push_back(describe(op));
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
