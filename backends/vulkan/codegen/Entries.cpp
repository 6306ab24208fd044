#include "backends/vulkan/codegen/Entries.h"

#include "backends/vulkan/codegen/ir/Dialect.h"
#include "compiler/codegen/KernelInterface.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace tercet::vulkan {

constexpr int64_t kSharedSpace = 3, kSharedAlignment = 16;

Value referToShared(Builder &b, int64_t offset, Type element, int64_t count) {
  return gpu::refer(b,
                    MemRefType::get(count, getStorageType(element), AffineMap(),
                                    b.getI64IntegerAttr(kSharedSpace)),
                    {}, b.getNamedAttr("offset", b.getI64IntegerAttr(offset)));
}

void declareShared(func::FuncOp entry, bool isAligned) {
  auto b = Builder::atBlockBegin(entry.getLoc(), &entry.front());
  DenseMap<std::pair<Attribute, Type>, Value> variables;
  entry.walk([&](Operation *op) {
    if (!gpu::isReference(op))
      return;
    auto type = cast<MemRefType>(op->getResult(0).getType());
    Value &variable = variables[{op->getAttrDictionary(), type}];
    if (!variable)
      variable = b.create<memref::AllocaOp>(
          type, b.getI64IntegerAttr(isAligned ? kSharedAlignment : 1));
    op->getResult(0).replaceAllUsesWith(variable);
  });
}

void boundArguments(gpu::Entry &entry, HostSizes &sizes, int64_t maxBlocks,
                    int64_t maxThreads) {
  auto bound = [&](unsigned argument, Range range) {
    entry.function.setArgAttr(
        argument, kRangeAttr,
        DenseI64ArrayAttr::get(entry.function.getContext(),
                               {range.least, range.most}));
  };
  bound(kThread, {0, maxThreads - 1});
  bound(kSubgroupStart, {0, maxThreads - 1});
  bound(kBlock, {0, maxBlocks - 1});
  bound(kSubgroup, {1, 128});
  for (const gpu::Entry::Parameter &parameter : entry.parameters)
    if (parameter.word.getType().isIndex())
      bound(parameter.argument.getArgNumber(), sizes.get(parameter.word));
}

} // namespace tercet::vulkan
