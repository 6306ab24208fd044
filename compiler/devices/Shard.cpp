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
  Sharder(func::FuncOp entry, int64_t devices, bool propagates)
      : b(entry.getLoc(), entry), pieces(b),
        chooser(pieces, devices, propagates) {}

  void visit(Block &block) {
    for (Operation *op : llvm::to_vector(llvm::make_pointer_range(block))) {
      b.setInsertionPoint(op);
      b.setLoc(op->getLoc());
      if (divide(op))
        continue;
      gatherOperands(op);
      if (isa<scf::SCFDialect>(op->getDialect()))
        for (Region &region : op->getRegions())
          for (Block &inner : region)
            visit(inner);
    }
  }

  void eraseReplacedOps() {
    for (Operation *op : llvm::reverse(replaced))
      op->erase();
  }

private:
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
    auto gather = [&](Operation *user) {
      for (OpOperand &use : user->getOpOperands())
        if (pieces.isDispersed(use.get()))
          use.set(pieces.fetchWhole(use.get(), device));
    };
    if (isa<scf::SCFDialect>(op->getDialect()))
      gather(op);
    else
      op->walk(gather);
  }

  Builder b;
  Pieces pieces;
  CutChooser chooser;
  SmallVector<Operation *> replaced;
};

struct Shard : impl::ShardBase<Shard> {
  using Base::Base;

  void runOnOperation() override {
    Sharder sharder(getOperation(), devices, propagates);
    sharder.visit(getOperation().front());
    sharder.eraseReplacedOps();
  }
};

} // namespace
} // namespace tercet
