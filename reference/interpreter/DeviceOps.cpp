// The ops that the compiler adds for several devices. Here they only move
// elements.

#include "compiler/ir/Ops.h"
#include "reference/interpreter/Checks.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tercet::reference {
namespace {

/// Gives the offset of each element of a box, in the box and in `whole`.
void forBox(const Array &whole, const Sizes &starts, const Sizes &sizes,
            function_ref<void(int64_t, int64_t)> visit) {
  Sizes position(starts.size());
  int64_t next = 0;
  forEachIndex(sizes, [&](Shape index) {
    for (size_t d = 0; d < position.size(); ++d)
      position[d] = starts[d] + index[d];
    visit(next++, whole.getOffset(position));
  });
}

void define(Interpreter &in, ShardOp op) {
  const Array &whole = in.getArray(op.getWhole());
  Array shard(whole.getType(), in.getSizes(getAsOpFoldResult(op.getSizes())));
  forBox(whole, in.getSizes(getAsOpFoldResult(op.getStarts())),
         shard.getShape(), [&](int64_t inner, int64_t outer) {
           shard.set(inner, whole.get(outer));
         });
  in.define(op.getShard(), std::move(shard));
}

void define(Interpreter &in, JoinShardsOp op) {
  Array whole(getScalarType(op.getWhole()),
              in.getSizes(getAsOpFoldResult(op.getSizes())));
  Sizes starts(whole.getShape().size()), parts(starts.size());
  for (Value value : op.getShards()) {
    const Array &shard = in.getArray(value);
    forBox(whole, starts, shard.getShape(), [&](int64_t inner, int64_t outer) {
      whole.set(outer, shard.get(inner));
    });
    for (size_t d = starts.size(); d-- > 0; starts[d] = parts[d] = 0)
      if (starts[d] += shard.getShape()[d]; ++parts[d] < op.getParts()[d])
        break;
  }
  in.define(op.getWhole(), std::move(whole));
}

void define(Interpreter &in, CollectiveOp op) {
  auto members = std::ssize(op.getDevices());
  bool scatters =
      op.getKind() == "all-to-all" || op.getKind() == "reduce-scatter";
  const Array &first = in.getArray(op.getSources().front());
  Sizes shape = first.getShape();
  if (!scatters)
    shape.insert(shape.begin(), members);
  for (OpResult result : op.getStacks()) {
    Array stack(first.getType(), shape);
    int64_t size = stack.getCount() / members, next = 0;
    int64_t start = scatters ? result.getResultNumber() * size : 0;
    for (Value value : op.getSources()) {
      const Array &source = in.getArray(value);
      requireSize("a source of a collective", first.getCount(),
                  source.getCount());
      for (int64_t offset = start; offset < start + size; ++offset)
        stack.set(next++, source.get(offset));
    }
    in.define(result, std::move(stack));
  }
}

} // namespace

Step decodeDeviceOp(Interpreter &in, Operation *operation) {
  return TypeSwitch<Operation *, Step>(operation)
      .Case<CollectiveOp, JoinShardsOp, ShardOp>(
          [&](auto op) { return [&in, op] { define(in, op); }; })
      .Default(Step());
}

} // namespace tercet::reference
