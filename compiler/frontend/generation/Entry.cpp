#include "compiler/frontend/generation/Entry.h"

#include "compiler/frontend/Signature.h"
#include "compiler/ir/Program.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tercet::frontend {

Entry::Entry(Builder &builder, ModuleOp module)
    : builder(builder), ir(builder.ir) {
  ir.setInsertionPointToEnd(module.getBody());
  function = ir.create<func::FuncOp>(kEntryName, ir.getFunctionType({}, {}));
  ir.setInsertionPointToEnd(function.addEntryBlock());
}

Tensor Entry::addInput(const Twine &name, Type type,
                       ArrayRef<Dimension> dimensions) {
  auto shape = llvm::map_to_vector(dimensions, [](const Dimension &dimension) {
    const auto *size = std::get_if<int64_t>(&dimension);
    return size ? *size : ShapedType::kDynamic;
  });
  Tensor input{.type = type,
               .value = function.front().addArgument(
                   RankedTensorType::get(shape, type), ir.getLoc())};
  for (auto [axis, dimension] : llvm::enumerate(dimensions)) {
    const auto *symbol = std::get_if<StringRef>(&dimension);
    if (symbol && !symbols.contains(*symbol))
      symbols[*symbol] =
          builder.sizes.define(ir.create<tensor::DimOp>(input.value, axis));
    input.shape.push_back(symbol ? symbols[*symbol] : Expr(shape[axis]));
  }
  inputs.push_back(describe(name, input));
  return input;
}

void Entry::addOutput(const Twine &name, const Tensor &output) {
  results.push_back(builder.materialize(output));
  outputs.push_back(describe(name, output));
}

void Entry::finish() {
  ir.create<func::ReturnOp>(results);
  function.setType(ir.getFunctionType(function.front().getArgumentTypes(),
                                      ValueRange(results).getTypes()));
  function.setAllArgAttrs(inputs);
  function.setAllResultAttrs(outputs);
  for (auto [position, attributes] : llvm::enumerate(inputs))
    if (llvm::is_contained(outputs, attributes))
      function.setArgAttr(position, kUpdatedAttr, ir.getUnitAttr());
}

DictionaryAttr Entry::describe(const Twine &name, const Tensor &tensor) {
  SmallVector<StringRef> names(tensor.getRank());
  for (const auto &[symbol, size] : symbols)
    for (auto [each, own] : llvm::zip_equal(names, tensor.shape))
      each = own == size ? symbol : each;
  return ir.getDictionaryAttr(
      {ir.getNamedAttr(kNameAttr, ir.getStringAttr(name)),
       ir.getNamedAttr(kDimsAttr, ir.getStrArrayAttr(names))});
}

} // namespace tercet::frontend
