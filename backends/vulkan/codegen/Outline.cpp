#include "backends/vulkan/codegen/Outline.h"

#include "backends/vulkan/abi/LaunchAbi.h"
#include "backends/vulkan/codegen/ir/Dialect.h"
#include "compiler/codegen/KernelInterface.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace tercet::vulkan {
namespace {

constexpr int64_t kSharedSpace = 3, kSharedAlignment = 16;

class Outliner {
public:
  Outliner(Region &body, HostSizes &sizes, const AlignmentAnalysis *alignments)
      : body(body), b(Builder::atBlockBegin(body.getLoc(), &body.front())),
        sizes(sizes), alignments(alignments), facts(kFirstWord) {}

  std::pair<func::FuncOp, Values> run(ModuleOp module, int64_t maxBlocks,
                                      int64_t maxThreads) {
    bound(kThread, {0, maxThreads - 1});
    bound(kSubgroupStart, {0, maxThreads - 1});
    bound(kBlock, {0, maxBlocks - 1});
    bound(kSubgroup, {1, 128});
    SetVector<Value> captured;
    getUsedValuesDefinedAbove(body, captured);
    for (Value value : captured)
      replaceAllUsesInRegionWith(value, capture(value), body);
    b.setInsertionPointToStart(&body.front());
    DenseMap<std::pair<Attribute, Type>, Value> variables;
    body.walk([&](Operation *op) {
      if (!gpu::isReference(op))
        return;
      Value &variable =
          variables[{op->getAttrDictionary(), op->getResult(0).getType()}];
      if (!variable)
        variable = b.create<memref::AllocaOp>(
            cast<MemRefType>(op->getResult(0).getType()),
            b.getI64IntegerAttr(alignments ? kSharedAlignment : 1));
      op->getResult(0).replaceAllUsesWith(variable);
    });

    b.setInsertionPointToEnd(module.getBody());
    auto function = b.create<func::FuncOp>(
        kEntryName, b.getFunctionType(body.getArgumentTypes(), {}));
    function.getBody().takeBody(body);
    for (auto [position, known] : llvm::enumerate(facts))
      function.setArgAttrs(position, known.getAttrs());
    return {function, words};
  }

private:
  void bound(size_t argument, Range range) {
    facts[argument].set(kRangeAttr,
                        b.getDenseI64ArrayAttr({range.least, range.most}));
  }

  Value pass(Value word, Type type, StringRef fact, int64_t multiple) {
    words.push_back(word);
    facts.emplace_back();
    if (alignments && multiple > 1)
      facts.back().set(fact, b.getI64IntegerAttr(multiple));
    return body.addArgument(type, word.getLoc());
  }

  Value capture(Value value) {
    if (std::optional<gpu::Buffer> buffer = gpu::Buffer::match(value))
      return pass(buffer->pointer, value.getType(), kAlignmentAttr,
                  kBufferAlignment);
    if (Operation *op = value.getDefiningOp();
        op && (gpu::isReference(op) || matchPattern(op, m_Constant())))
      return b.clone(*op)->getResult(0);
    Value word = pass(value, b.getI64Type(), kMultipleAttr,
                      alignments ? alignments->getMultiple(value) : 1);
    if (value.getType().isIndex())
      bound(facts.size() - 1, sizes.get(value));
    return fromWord(b, word, value.getType());
  }

  Region &body;
  Builder b;
  HostSizes &sizes;
  const AlignmentAnalysis *alignments;
  Values words;
  /// For each argument.
  SmallVector<NamedAttrList> facts;
};

} // namespace

Value referToShared(Builder &b, int64_t offset, Type element, int64_t count) {
  return gpu::refer(b,
                    MemRefType::get(count, getStorageType(element), AffineMap(),
                                    b.getI64IntegerAttr(kSharedSpace)),
                    {}, b.getNamedAttr("offset", b.getI64IntegerAttr(offset)));
}

std::pair<func::FuncOp, Values> outline(Region &body, ModuleOp module,
                                        HostSizes &sizes,
                                        const AlignmentAnalysis *alignments,
                                        int64_t maxBlocks, int64_t maxThreads) {
  return Outliner(body, sizes, alignments).run(module, maxBlocks, maxThreads);
}

} // namespace tercet::vulkan
