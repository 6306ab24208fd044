#include "compiler/frontend/generation/Generation.h"

using namespace mlir;

namespace tercet::frontend {

Generation::Generation(Builder &builder, ModuleOp module, int64_t context)
    : builder(builder), entry(builder, module) {
  Type i64 = builder.ir.getI64Type(), f32 = builder.ir.getF32Type();
  tokens = entry.addInput("tokens", i64, {"tokens"});
  Tensor ends = entry.addInput("ends", i64, {"sequences"});
  Tensor lengths = entry.addInput("lengths", i64, {"sequences"});
  Tensor pageTable =
      entry.addInput("page_table", i64, {"sequences", "sequence_pages"});
  wanted = entry.addInput("wanted", i64, {"wanted"});
  sampling = {entry.addInput("temperature", f32, {"wanted"}),
              entry.addInput("top_k", i64, {"wanted"}),
              entry.addInput("top_p", f32, {"wanted"}),
              entry.addInput("seed", i64, {"wanted"})};
  batch = describeBatch(builder, tokens.shape[0], ends, lengths, pageTable,
                        context);
}

Tensor Generation::askWhichAreLong(int64_t most) {
  shortContext = most;
  Tensor areLong =
      entry.addInput("is_long", builder.ir.getI1Type(), {"sequences"});
  return generate(
      builder, tokens.shape, areLong.type, access(batch.owners), [&](Body &in) {
        return in.read(areLong,
                       in.checkIndex(in[0], areLong.shape[0], /*wraps=*/false));
      });
}

FailureOr<Tensor> Generation::attend(const Tensor &queries, Cached keys,
                                     Cached values, Type cacheType,
                                     const Scoring &scoring,
                                     std::optional<int64_t> part) {
  layers += part.value_or(0) == 0;
  for (Cached *each : {&keys, &values}) {
    Exprs shape = builder.sizes.simplify(each->elements.shape);
    std::optional<int64_t> groups = shape[1].getInt64(),
                           width = shape[2].getInt64();
    if (!groups || !width)
      return builder.error() << "the heads must have a fixed size";
    std::string name = (each == &keys ? "keys." : "values.") +
                       std::to_string(layers - 1) +
                       (part ? "." + std::to_string(*part) : "");
    Tensor cache = entry.addInput(name, cacheType,
                                  {"pages", *groups, kPageTokens, *width});
    if (caches.empty())
      batch.pageTable = checkPageTable(builder, batch, cache.shape[0]);
    each->elements = writeToCache(builder, batch, cache, each->elements);
    caches.emplace_back(name, each->elements);
  }
  return attendToCache(builder, batch, queries, keys, values, scoring);
}

LogicalResult Generation::finish(const Tensor &logits) {
  builder.ir.setLoc(NameLoc::get(builder.ir.getStringAttr("sampling")));
  FailureOr<Tensor> next = sample(builder, logits, sampling);
  if (failed(next))
    return failure();
  Type i64 = builder.ir.getI64Type();
  entry.addOutput("logits", logits);
  entry.addOutput("next", *next);
  entry.addOutput("context", Tensor::ofElements(i64, {}, {batch.context}));
  if (shortContext)
    entry.addOutput("short_context",
                    Tensor::ofElements(i64, {}, {*shortContext}));
  for (const auto &[name, cache] : caches)
    entry.addOutput(name, cache);
  entry.finish();
  return failure(builder.sizes.hasOverflowed());
}

} // namespace tercet::frontend
