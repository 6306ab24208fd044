#include "compiler/devices/State.h"

#include "compiler/ir/Ops.h"
#include "compiler/ir/Placement.h"
#include "compiler/ir/Program.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tercet {

static Value skipCasts(Value tensor) {
  while (auto cast = tensor.getDefiningOp<tensor::CastOp>())
    tensor = cast.getSource();
  return tensor;
}

/// The first fixed dimension that each update spans, as a cache's heads are.
/// The last is left whole, since its readers sum along it.
static std::optional<int64_t> findHeads(ScatterOp update, ShapedType type) {
  for (int64_t dimension = 0; dimension + 1 < type.getRank(); ++dimension)
    if (std::optional<int64_t> along = update.findUpdateDim(dimension);
        along && type.getDimSize(dimension) > 1 &&
        !llvm::is_contained(update.getIndexDims(), dimension) &&
        !llvm::is_contained(update.getBatchDims(), *along))
      return dimension;
  return std::nullopt;
}

void shardState(func::FuncOp entry, const artifact::Contents &contents,
                int64_t devices) {
  for (auto [argument, input] :
       llvm::zip_equal(entry.getArguments(), contents.inputs)) {
    if (!input.donatedTo)
      continue;
    auto update = skipCasts(entry.front().back().getOperand(*input.donatedTo))
                      .getDefiningOp<ScatterOp>();
    if (!update || skipCasts(update.getDestination()) != argument)
      continue;
    auto type = cast<ShapedType>(argument.getType());
    std::optional<int64_t> heads = findHeads(update, type);
    if (!heads)
      continue;
    int64_t count = std::min(devices, type.getDimSize(*heads));
    Sharding sharding{SmallVector<int64_t>(type.getRank(), 1),
                      llvm::to_vector(llvm::seq(count))};
    sharding.parts[*heads] = count;
    unsigned position = argument.getArgNumber();
    entry.setArgAttrs(position, sharding.addTo(entry.getContext(),
                                               entry.getArgAttrDict(position)));
  }
}

static LogicalResult matchDonation(func::FuncOp entry, unsigned input,
                                   unsigned output) {
  DictionaryAttr from = entry.getArgAttrDict(input),
                 to = entry.getResultAttrDict(output);
  std::optional<Sharding> sharding = Sharding::get(from);
  if (!sharding)
    sharding = Sharding::get(to);
  if (!sharding)
    return success();
  for (DictionaryAttr each : {from, to})
    if (each && each.contains(kDeviceAttr) && Sharding::get(each) != sharding)
      return emitError(entry.getLoc())
             << "input " << entry.getArgAttr(input, kNameAttr)
             << " is donated to output "
             << entry.getResultAttr(output, kNameAttr)
             << ", which is sharded in another way; shard both alike, or do "
                "not donate it";
  entry.setArgAttrs(input, sharding->addTo(entry.getContext(), from));
  entry.setResultAttrs(output, sharding->addTo(entry.getContext(), to));
  return success();
}

static void describe(DictionaryAttr attributes,
                     artifact::Parameter &parameter) {
  if (std::optional<Sharding> sharding = Sharding::get(attributes)) {
    parameter.parts.assign(sharding->parts.begin(), sharding->parts.end());
    parameter.devices.assign(sharding->devices.begin(),
                             sharding->devices.end());
    parameter.device = parameter.devices.front();
  }
}

LogicalResult describeShardings(func::FuncOp entry,
                                artifact::Contents &contents) {
  for (auto [position, input] : llvm::enumerate(contents.inputs)) {
    if (input.donatedTo &&
        failed(matchDonation(entry, position, *input.donatedTo)))
      return failure();
    describe(entry.getArgAttrDict(position), input);
  }
  for (auto [position, output] : llvm::enumerate(contents.outputs))
    describe(entry.getResultAttrDict(position), output);
  return success();
}

} // namespace tercet
