#include "compiler/weights/Weights.h"

#include "compiler/ir/Constants.h"
#include "compiler/ir/Ops.h"

#include "mlir/IR/Threading.h"

using namespace mlir;

namespace tercet {

static Packing getPlainPacking(ElementsAttr value) {
  return {"", getStorageBytes(value), /*parts=*/1,
          [](std::span<const char> plain, std::span<char> packed, int64_t) {
            std::ranges::copy(plain, packed.begin());
          }};
}

static Packing getPacking(WeightOp op, ArrayRef<Packings> packings,
                          const llvm::StringMap<size_t> &ordinals) {
  for (OpOperand &use : op->getUses())
    if (auto launch = dyn_cast<LaunchOp>(use.getOwner())) {
      const auto &wanted = packings[ordinals.lookup(launch.getKernel())];
      if (auto found = wanted.find(use.getOperandNumber());
          found != wanted.end())
        return found->second;
    }
  return getPlainPacking(op.getValue());
}

static void pack(ElementsAttr value, const Packing &packing,
                 std::span<char> packed) {
  Bytes plain = getBufferContents(value);
  parallelFor(value.getContext(), 0, packing.parts, [&](size_t part) {
    packing.pack(plain.data, packed, static_cast<int64_t>(part));
  });
}

std::vector<std::vector<uint32_t>>
assignWeights(ModuleOp module, ArrayRef<std::vector<Packings>> packings,
              artifact::Contents &contents) {
  llvm::StringMap<size_t> ordinals;
  for (const std::string &name : contents.kernelNames)
    ordinals.try_emplace(name, ordinals.size());

  std::vector<std::vector<uint32_t>> constants(packings.size());
  DenseMap<Attribute, llvm::StringMap<uint32_t>> blobs;
  std::map<std::pair<uint64_t, std::vector<uint32_t>>, size_t> slots;
  module.walk([&](WeightOp op) {
    ElementsAttr value = op.getValue();
    std::vector<uint32_t> chosen;
    for (ArrayRef<Packings> target : packings) {
      Packing packing = getPacking(op, target, ordinals);
      auto [blob, isNew] =
          blobs[value].try_emplace(packing.description, contents.blobs.size());
      if (isNew)
        contents.blobs.push_back(
            {packing.bytes, std::bind_front(pack, value, packing)});
      chosen.push_back(blob->second);
    }
    auto [slot, isNew] =
        slots.try_emplace({op.getDevice(), chosen}, slots.size());
    if (isNew)
      for (auto [own, blob] : llvm::zip(constants, chosen))
        own.push_back(blob);
    op.setSlot(slot->second);
  });
  return constants;
}

} // namespace tercet
