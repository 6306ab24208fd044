// What the program of any language model has around its layers: a batch of
// sequences, a paged cache, and sampling. docs/llm.md says what it takes and
// gives.

#ifndef TERCET_COMPILER_FRONTEND_GENERATION_GENERATION_H
#define TERCET_COMPILER_FRONTEND_GENERATION_GENERATION_H

#include "compiler/frontend/generation/Entry.h"
#include "compiler/frontend/generation/PagedAttention.h"
#include "compiler/frontend/generation/Sampling.h"

namespace tercet::frontend {

class Generation {
public:
  /// `context` is the most tokens in a sequence.
  Generation(Builder &builder, mlir::ModuleOp module, int64_t context);

  const Tensor &getTokens() const { return tokens; }
  const Tensor &getPositions() const { return batch.positions; }
  /// The places of the tokens that get logits. They have not been checked.
  const Tensor &getWanted() const { return wanted; }

  void limitContext(int64_t most) {
    batch.context = std::min(batch.context, most);
  }
  /// For a model that treats all of a sequence otherwise once that grows past
  /// `shortContext`. Gives whether each token's has, which the caller says.
  Tensor askWhichAreLong(int64_t shortContext);

  /// The attention of the next layer, as `attendToCache`. It adds the layer's
  /// two caches, of `cacheType`, and first writes the new tokens to them. A
  /// layer whose heads are divided calls it for each `part`, from 0 on.
  mlir::FailureOr<Tensor> attend(const Tensor &queries, Cached keys,
                                 Cached values, mlir::Type cacheType,
                                 const Scoring &scoring,
                                 std::optional<int64_t> part = std::nullopt);

  /// `logits` are [wanted, vocabulary], in f32.
  mlir::LogicalResult finish(const Tensor &logits);

private:
  Builder &builder;
  Entry entry;
  Tensor tokens, wanted;
  Batch batch;
  Sampling sampling;
  std::optional<int64_t> shortContext;
  int64_t layers = 0;
  /// The keys and then the values of each layer or part, with their names.
  std::vector<std::pair<std::string, Tensor>> caches;
};

} // namespace tercet::frontend

#endif // TERCET_COMPILER_FRONTEND_GENERATION_GENERATION_H
