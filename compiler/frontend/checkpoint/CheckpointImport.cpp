#include "compiler/frontend/checkpoint/CheckpointImport.h"

#include "compiler/frontend/Signature.h"
#include "compiler/frontend/builder/Cleanup.h"
#include "compiler/frontend/checkpoint/Layers.h"
#include "compiler/frontend/checkpoint/Sampling.h"
#include "compiler/ir/Program.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tercet::frontend {
namespace {

/// A size, or the name of a dynamic one.
using Dimension = std::variant<int64_t, StringRef>;

/// The entry function, whose inputs and outputs are added as they are met.
class Entry {
public:
  Entry(Builder &builder, ModuleOp module) : builder(builder), ir(builder.ir) {
    ir.setInsertionPointToEnd(module.getBody());
    function = ir.create<func::FuncOp>(kEntryName, ir.getFunctionType({}, {}));
    ir.setInsertionPointToEnd(function.addEntryBlock());
  }

  Tensor addInput(const Twine &name, Type type,
                  ArrayRef<Dimension> dimensions) {
    auto shape =
        llvm::map_to_vector(dimensions, [](const Dimension &dimension) {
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

  void addOutput(const Twine &name, const Tensor &output) {
    results.push_back(builder.materialize(output));
    outputs.push_back(describe(name, output));
  }

  void finish() {
    ir.create<func::ReturnOp>(results);
    function.setType(ir.getFunctionType(function.front().getArgumentTypes(),
                                        ValueRange(results).getTypes()));
    function.setAllArgAttrs(inputs);
    function.setAllResultAttrs(outputs);
    // An input that comes back under its own name is a cache.
    for (auto [position, attributes] : llvm::enumerate(inputs))
      if (llvm::is_contained(outputs, attributes))
        function.setArgAttr(position, kUpdatedAttr, ir.getUnitAttr());
  }

private:
  DictionaryAttr describe(const Twine &name, const Tensor &tensor) {
    SmallVector<StringRef> names(tensor.getRank());
    for (const auto &[symbol, size] : symbols)
      for (auto [each, own] : llvm::zip_equal(names, tensor.shape))
        each = own == size ? symbol : each;
    return ir.getDictionaryAttr(
        {ir.getNamedAttr(kNameAttr, ir.getStringAttr(name)),
         ir.getNamedAttr(kDimsAttr, ir.getStrArrayAttr(names))});
  }

  Builder &builder;
  ImplicitLocOpBuilder &ir;
  func::FuncOp function;
  std::map<StringRef, Expr> symbols;
  SmallVector<Value> results;
  SmallVector<DictionaryAttr> inputs, outputs;
};

LogicalResult buildStep(Builder &builder, Entry &entry, const Decoder &decoder,
                        const Weights &weights) {
  Type i64 = builder.ir.getI64Type(), f32 = builder.ir.getF32Type();
  Tensor tokens = entry.addInput("tokens", i64, {"tokens"});
  Tensor ends = entry.addInput("ends", i64, {"sequences"});
  Tensor lengths = entry.addInput("lengths", i64, {"sequences"});
  Tensor pageTable =
      entry.addInput("page_table", i64, {"sequences", "sequence_pages"});
  Tensor wanted = entry.addInput("wanted", i64, {"wanted"});
  Sampling sampling{entry.addInput("temperature", f32, {"wanted"}),
                    entry.addInput("top_k", i64, {"wanted"}),
                    entry.addInput("top_p", f32, {"wanted"}),
                    entry.addInput("seed", i64, {"wanted"})};
  Tensors caches;
  auto getCacheName = [](size_t i) {
    return (i % 2 == 0 ? "keys." : "values.") + std::to_string(i / 2);
  };
  for (size_t i = 0; i < decoder.layers.size() * 2; ++i)
    caches.push_back(entry.addInput(
        getCacheName(i), weights.cacheType,
        {"pages", decoder.groups, kPageTokens, decoder.headWidth}));

  Batch batch = describeBatch(builder, tokens.shape[0], ends, lengths,
                              pageTable, decoder.context);
  FailureOr<Tensor> logits =
      computeLogits(builder, decoder, weights, batch, tokens, wanted, caches);
  if (failed(logits))
    return failure();
  builder.ir.setLoc(NameLoc::get(builder.ir.getStringAttr("sampling")));
  FailureOr<Tensor> next = sample(builder, *logits, sampling);
  if (failed(next))
    return failure();
  entry.addOutput("logits", *logits);
  entry.addOutput("next", *next);
  entry.addOutput("context", Tensor::ofElements(i64, {}, {decoder.context}));
  for (auto [i, cache] : llvm::enumerate(caches))
    entry.addOutput(getCacheName(i), cache);
  entry.finish();
  return failure(builder.sizes.hasOverflowed());
}

} // namespace
} // namespace tercet::frontend

OwningOpRef<ModuleOp> tercet::importCheckpoint(StringRef path,
                                               MLIRContext &context,
                                               const ImportOptions &options) {
  using namespace frontend;
  Branches branches;
  frontend::Builder builder(context, branches);
  OwningOpRef<ModuleOp> module = ModuleOp::create(builder.ir.getLoc());
  Entry entry(builder, *module);

  Problem problem;
  Checkpoint checkpoint(path, problem);
  Decoder decoder =
      problem ? Decoder()
              : describeDecoder(*checkpoint.settings, checkpoint.isGguf);
  Weights weights =
      problem ? Weights() : readWeights(builder, checkpoint, decoder, options);
  if (problem)
    builder.error() << problem.text;
  if (problem || failed(buildStep(builder, entry, decoder, weights)))
    return nullptr;
  eraseRedundantOps(*module);
  return module;
}
