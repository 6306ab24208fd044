#include "compiler/devices/Passes.h"
#include "compiler/graph/Recipe.h"
#include "compiler/graph/Views.h"
#include "compiler/ir/Constants.h"
#include "compiler/ir/Placement.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace tercet {
#define GEN_PASS_DEF_SPLITPIPELINE
#include "compiler/devices/Passes.h.inc"

namespace {

struct Layer {
  Operation *op;
  /// Of the weights that no earlier op reads.
  double bytes = 0;
};

struct SplitPipeline : impl::SplitPipelineBase<SplitPipeline> {
  using Base::Base;

  void runOnOperation() override {
    SmallVector<Layer> layers;
    double total = 0;
    // Work on weights alone counts towards the op that uses its result, and
    // affinity then takes it there.
    DenseMap<Value, double> prepared;
    // A table that is both looked up and multiplied, as a tied embedding is,
    // counts twice: the first stage and the last each hold it.
    DenseSet<Attribute> seen, lookedUp;
    getOperation().walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (!isa<DestinationStyleOpInterface>(op))
        return WalkResult::advance();
      Layer layer{op};
      bool readsOthers = false;
      op->walk([&](Operation *step) {
        for (Value operand : step->getOperands()) {
          Value source = skipViews(operand);
          if (ElementsAttr weight = findWeight(source)) {
            if ((step == op ? seen : lookedUp).insert(weight).second)
              layer.bytes += static_cast<double>(getStorageBytes(weight));
          } else if (prepared.contains(source)) {
            layer.bytes += std::exchange(prepared[source], 0);
          } else if (isa<TensorType>(source.getType())) {
            readsOthers |= !source.getDefiningOp<tensor::EmptyOp>();
          }
        }
      });
      if (!readsOthers) {
        for (Value result : op->getResults())
          prepared[result] = std::exchange(layer.bytes, 0);
      } else if (layer.bytes > 0) {
        layers.push_back(layer);
        total += layer.bytes;
      }
      return WalkResult::skip();
    });

    // A layer goes to the stage that its middle byte falls in.
    double before = 0;
    for (auto [op, bytes] : layers) {
      auto stage = static_cast<int64_t>((before + bytes / 2) / total *
                                        static_cast<double>(devices));
      pin(op, std::min<int64_t>(stage, devices - 1));
      before += bytes;
    }
  }
};

} // namespace
} // namespace tercet
