#include "compiler/devices/Carrier.h"
#include "compiler/devices/ChooseCuts.h"
#include "compiler/devices/GenericPiece.h"
#include "compiler/devices/Passes.h"
#include "compiler/devices/ScatterPiece.h"
#include "compiler/devices/ViewPieces.h"
#include "compiler/graph/Views.h"
#include "compiler/ir/Combiners.h"
#include "compiler/ir/Generics.h"
#include "compiler/ir/Placement.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using linalg::GenericOp;

namespace tercet {
#define GEN_PASS_DEF_SHARD
#include "compiler/devices/Passes.h.inc"

namespace {

/// At most one term of a gather has any bits set.
Value mergeBits(Builder &b, Value x, Value y) {
  Type bits = b.getIntegerType(x.getType().getIntOrFloatBitWidth());
  Value left = b.createOrFold<arith::BitcastOp>(bits, x);
  Value right = b.createOrFold<arith::BitcastOp>(bits, y);
  return b.createOrFold<arith::BitcastOp>(x.getType(),
                                          b.create<arith::OrIOp>(left, right));
}

/// Only moves or fills elements, as a pad, a slice or a transpose does.
bool isMovement(GenericOp op) {
  return op.getNumDpsInputs() <= 1 &&
         !op.getBody()
              ->walk([](Operation *step) {
                return isa<arith::ConstantOp, linalg::YieldOp, scf::IfOp,
                           scf::YieldOp, tensor::ExtractOp>(step) ||
                               (step->getNumResults() == 1 &&
                                !isa<arith::IndexCastOp>(step) &&
                                (step->getResult(0).getType().isIndex() ||
                                 step->getResult(0).getType().isInteger(1)))
                           ? WalkResult::advance()
                           : WalkResult::interrupt();
              })
              .wasInterrupted();
}

class Sharder {
public:
  Sharder(func::FuncOp entry, const ShardOptions &options)
      : b(entry.getLoc(), entry), pieces(b, options.usesCollectives),
        chooser(pieces, options.devices, options.propagates),
        propagates(options.propagates) {}

  void run(func::FuncOp entry) {
    b.setInsertionPointToStart(&entry.front());
    for (BlockArgument input : entry.getArguments())
      if (auto sharding =
              Sharding::get(entry.getArgAttrDict(input.getArgNumber())))
        takeShards(pieces, input, *sharding);
    visit(entry.front());

    Operation *last = entry.front().getTerminator();
    b.setInsertionPoint(last);
    b.setLoc(last->getLoc());
    for (OpOperand &result : last->getOpOperands())
      if (auto sharding =
              Sharding::get(entry.getResultAttrDict(result.getOperandNumber())))
        result.set(joinShards(b, result.get().getType(),
                              fetchShards(pieces, result.get(), *sharding),
                              *sharding));
    gatherOperands(last);
    for (Operation *op : llvm::reverse(replaced))
      op->erase();
  }

private:
  void visit(Block &block) {
    for (Operation *op : llvm::to_vector(
             llvm::make_pointer_range(block.without_terminator()))) {
      b.setInsertionPoint(op);
      b.setLoc(op->getLoc());
      if (isa<scf::SCFDialect>(op->getDialect()))
        Carrier(
            pieces, propagates, [&](Block &inner) { visit(inner); }, replaced)
            .run(op);
      else if (!isa<JoinShardsOp, ShardOp>(op) && !divide(op))
        gatherOperands(op);
    }
  }

  /// Whether the op is taken care of.
  bool divide(Operation *op) {
    if (isView(op))
      return divideView(op);
    if (!isa<GenericOp, ScatterOp>(op))
      return false;
    auto generic = dyn_cast<GenericOp>(op);
    bool isOnWeights = generic && worksOnWeights(generic);
    if (isOnWeights && !ShardGrid::get(op) && defer(generic))
      return true;
    Cuts cuts = chooser.choose(op);
    if (cuts.axes.empty()) {
      ShardGrid::remove(op);
      if (!cuts.devices.empty())
        pin(op, cuts.devices.front());
      return generic && isMovement(generic) && defer(generic);
    }
    Pieces::Askers askers(pieces, cuts.devices);
    if (generic)
      divide(generic, cuts);
    else
      divide(cast<ScatterOp>(op), cuts);
    replaced.push_back(op);
    return true;
  }

  bool worksOnWeights(GenericOp op) {
    bool readsWeight = false, readsOther = false;
    op.walk([&](Operation *step) {
      for (Value operand : step->getOperands())
        if (isa<TensorType>(operand.getType()) &&
            !operand.getDefiningOp<tensor::EmptyOp>())
          (chooser.isWeight(operand) ? readsWeight : readsOther) = true;
    });
    if (!readsWeight || readsOther || !isElementwise(op))
      return false;
    for (Value result : op.getResults())
      chooser.noteWeight(result);
    return true;
  }

  /// An op that can fail must run whole, whichever parts are asked for.
  bool defer(GenericOp op) {
    if (op.getNumResults() != 1 || !isElementwise(op) || getPin(op.getLoc()) ||
        holdsCheck(op) || !pieces.defer(op))
      return false;
    if (pieces.isDispersed(op.getResult(0)))
      replaced.push_back(op);
    return true;
  }

  bool divideView(Operation *op) {
    const Layout *source = pieces.find(op->getOperand(0));
    std::optional<Layout> layout;
    if (source && !getPin(op->getLoc()))
      layout = viewPieces(b, op, *source);
    if (!layout)
      return false;
    pieces.define(op->getResult(0), std::move(*layout));
    replaced.push_back(op);
    return true;
  }

  /// Joins two terms of a reduction. A reduction of nothing keeps the bits of
  /// what it starts from, which arithmetic would not do for a NaN.
  decltype(Layout::combine) getCombine(GenericOp op) {
    Box domain = chooser.getDomain(op);
    Index count(b, 1);
    for (const Range &range :
         llvm::drop_begin(domain, op.getNumParallelLoops()))
      count = count * range.size.min(1);
    return [name = findCombiners(op).front()->getName(),
            count = Value(count)](Builder &builder, Value x, Value y) -> Value {
      Value joined =
          builder
              .OpBuilder::create(builder.getLoc(), name.getIdentifier(), {x, y},
                                 x.getType())
              ->getResult(0);
      return builder.createOrFold<arith::SelectOp>(
          builder.getLoc(), Index(builder, count).equals(0), x, joined);
    };
  }

  void divide(GenericOp op, const Cuts &cuts) {
    // A regular op's first loops are the dimensions of its first result.
    unsigned rank = op.getNumParallelLoops();
    Layout common;
    if (llvm::all_of(cuts.axes, [&](const Cuts::Axis &axis) {
          return axis.position < rank;
        }))
      common.cuts = cuts;
    else if (isElementwise(op))
      common.combine = mergeBits;
    else
      common.combine = getCombine(op);

    SmallVector<Layout, 1> layouts(op.getNumResults(), common);
    SmallVector<AffineMap> maps = op.getIndexingMapsArray();
    auto resultMaps = ArrayRef(maps).take_back(op.getNumResults());
    cuts.forEachCell(
        chooser.getDomain(op), [&](const Box &box, int64_t device) {
          GenericOp piece = buildPiece(pieces, op, box, device);
          for (auto [layout, map, value] :
               llvm::zip_equal(layouts, resultMaps, piece.getResults())) {
            Box part;
            for (unsigned dimension = 0; dimension < rank; ++dimension)
              part.push_back(box[map.getDimPosition(dimension)]);
            layout.pieces.push_back({part, value, device});
          }
        });
    for (auto [layout, map, result] :
         llvm::zip_equal(layouts, resultMaps, op.getResults())) {
      for (Cuts::Axis &axis : layout.cuts.axes)
        axis.position = map.getResultPosition(b.getAffineDimExpr(axis.position))
                            .value_or(0);
      pieces.define(result, std::move(layout));
    }
  }

  void divide(ScatterOp op, const Cuts &cuts) {
    Layout layout{.cuts = cuts};
    cuts.forEachCell(chooser.getDomain(op),
                     [&](const Box &box, int64_t device) {
                       layout.pieces.push_back(
                           {box, buildPiece(pieces, op, box, device), device});
                     });
    pieces.define(op, std::move(layout));
  }

  void gatherOperands(Operation *op) {
    std::optional<int64_t> device = getPin(op->getLoc());
    if (auto transfer = dyn_cast<TransferOp>(op))
      device = transfer.getDevice();
    op->walk([&](Operation *user) {
      // The sizes of a sharded argument are known without its contents.
      if (isa<tensor::DimOp>(user) && isa<BlockArgument>(user->getOperand(0)))
        return;
      for (OpOperand &use : user->getOpOperands())
        if (pieces.isDispersed(use.get()))
          use.set(pieces.fetchWhole(use.get(), device));
    });
  }

  Builder b;
  Pieces pieces;
  CutChooser chooser;
  bool propagates;
  SmallVector<Operation *> replaced;
};

struct Shard : impl::ShardBase<Shard> {
  using Base::Base;

  void runOnOperation() override {
    Sharder(getOperation(), {devices, propagates, usesCollectives})
        .run(getOperation());
  }
};

} // namespace
} // namespace tercet
