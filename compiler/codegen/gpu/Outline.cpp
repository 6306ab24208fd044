#include "compiler/codegen/gpu/Outline.h"

#include "compiler/codegen/KernelInterface.h"

#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace tercet::gpu {

Entry outline(Region &body, StringRef name,
              const AlignmentAnalysis *alignments) {
  Block &block = body.front();
  auto b = Builder::atBlockBegin(body.getLoc(), &block);
  Entry entry;
  auto capture = [&](Value value) -> Value {
    if (std::optional<Buffer> buffer = Buffer::match(value)) {
      entry.parameters.push_back(
          {buffer->pointer, block.addArgument(value.getType(), value.getLoc()),
           buffer});
      return entry.parameters.back().argument;
    }
    if (Operation *op = value.getDefiningOp();
        op && (isReference(op) || matchPattern(op, m_Constant())))
      return b.clone(*op)->getResult(0);
    entry.parameters.push_back(
        {value, block.addArgument(b.getI64Type(), value.getLoc()),
         std::nullopt});
    return fromWord(b, entry.parameters.back().argument, value.getType());
  };
  SetVector<Value> captured;
  getUsedValuesDefinedAbove(body, captured);
  for (Value value : captured)
    replaceAllUsesInRegionWith(value, capture(value), body);
  IRRewriter(&block.back()).replaceOpWithNewOp<func::ReturnOp>(&block.back());

  entry.function = func::FuncOp::create(
      b.getLoc(), name, b.getFunctionType(block.getArgumentTypes(), {}));
  entry.function.getBody().takeBody(body);
  if (alignments)
    for (const Entry::Parameter &parameter : entry.parameters)
      if (int64_t multiple = parameter.buffer
                                 ? kBufferAlignment
                                 : alignments->getMultiple(parameter.word);
          multiple > 1)
        entry.function.setArgAttr(parameter.argument.getArgNumber(),
                                  parameter.buffer ? kAlignmentAttr
                                                   : kMultipleAttr,
                                  b.getI64IntegerAttr(multiple));
  return entry;
}

} // namespace tercet::gpu
