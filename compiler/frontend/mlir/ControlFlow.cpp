// Reduces structured control flow to scf.if, scf.for and scf.while.

#include "compiler/frontend/mlir/Lowerings.h"
#include "compiler/ir/Ops.h"
#include "compiler/ir/Program.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace tercet {
namespace {

void cloneBody(OpBuilder &builder, Block &body, IRMapping &mapping) {
  for (Operation &op : body.without_terminator())
    builder.clone(op, mapping);
}

/// Upstream lowers only a loop that has no shared outputs.
LogicalResult lowerForall(scf::ForallOp op, PatternRewriter &rewriter) {
  auto buildBody = [&](OpBuilder &builder, Location, ValueRange indices,
                       ValueRange outputs) {
    IRMapping mapping;
    mapping.map(op.getInductionVars(), indices);
    mapping.map(op.getRegionIterArgs(), outputs);
    cloneBody(builder, *op.getBody(), mapping);
    for (Operation &yielded : op.getTerminator().getYieldingOps()) {
      auto insert = cast<tensor::ParallelInsertSliceOp>(yielded);
      auto remap = [&](ValueRange values) {
        return llvm::map_to_vector(values, [&](Value value) {
          return mapping.lookupOrDefault(value);
        });
      };
      mapping.map(insert.getDest(),
                  builder.create<tensor::InsertSliceOp>(
                      insert.getLoc(), insert.getDestType(),
                      mapping.lookupOrDefault(insert.getSource()),
                      mapping.lookup(insert.getDest()),
                      remap(insert.getOffsets()), remap(insert.getSizes()),
                      remap(insert.getStrides()), insert.getStaticOffsets(),
                      insert.getStaticSizes(), insert.getStaticStrides()));
    }
    scf::ValueVector results;
    for (Value output : op.getRegionIterArgs())
      results.push_back(mapping.lookup(output));
    return results;
  };
  SmallVector<Value> lower = op.getLowerBound(rewriter);
  SmallVector<Value> upper = op.getUpperBound(rewriter);
  SmallVector<Value> steps = op.getStep(rewriter);
  rewriter.replaceOp(op, scf::buildLoopNest(rewriter, op.getLoc(), lower, upper,
                                            steps, op.getOutputs(), buildBody)
                             .results);
  return success();
}

LogicalResult lowerParallel(scf::ParallelOp op, PatternRewriter &rewriter) {
  auto reduce = cast<scf::ReduceOp>(op.getBody()->getTerminator());
  auto buildBody = [&](OpBuilder &builder, Location, ValueRange indices,
                       ValueRange totals) {
    IRMapping mapping;
    mapping.map(op.getInductionVars(), indices);
    cloneBody(builder, *op.getBody(), mapping);
    scf::ValueVector results;
    for (auto [region, total, term] : llvm::zip_equal(
             reduce.getReductions(), totals, reduce.getOperands())) {
      mapping.map(region.getArgument(0), total);
      mapping.map(region.getArgument(1), mapping.lookupOrDefault(term));
      cloneBody(builder, region.front(), mapping);
      results.push_back(
          mapping.lookupOrDefault(region.front().back().getOperand(0)));
    }
    return results;
  };
  rewriter.replaceOp(op, scf::buildLoopNest(rewriter, op.getLoc(),
                                            op.getLowerBound(),
                                            op.getUpperBound(), op.getStep(),
                                            op.getInitVals(), buildBody)
                             .results);
  return success();
}

/// Bisects the sorted cases, so that many do not nest deeply. A value that is
/// no case takes the default.
ValueRange buildSwitch(OpBuilder &builder, scf::IndexSwitchOp op,
                       ArrayRef<unsigned> cases) {
  Location location = op.getLoc();
  ArrayRef<unsigned> low = cases.take_front(cases.size() / 2);
  ArrayRef<unsigned> high = cases.drop_front(low.size());
  Value condition = builder.create<arith::CmpIOp>(
      location,
      low.empty() ? arith::CmpIPredicate::eq : arith::CmpIPredicate::sge,
      op.getArg(),
      builder.create<arith::ConstantIndexOp>(location, op.getCases()[high[0]]));
  auto branch =
      builder.create<scf::IfOp>(location, op.getResultTypes(), condition,
                                /*addThenBlock=*/true, /*addElseBlock=*/true);
  OpBuilder::InsertionGuard guard(builder);
  auto fill = [&](Block *block, ArrayRef<unsigned> half, Block &leaf) {
    builder.setInsertionPointToEnd(block);
    if (!low.empty()) {
      builder.create<scf::YieldOp>(location, buildSwitch(builder, op, half));
      return;
    }
    IRMapping mapping;
    for (Operation &nested : leaf)
      builder.clone(nested, mapping);
  };
  fill(branch.thenBlock(), high, op.getCaseBlock(high[0]));
  fill(branch.elseBlock(), low, op.getDefaultBlock());
  return branch.getResults();
}

LogicalResult lowerSwitch(scf::IndexSwitchOp op, PatternRewriter &rewriter) {
  if (op.getNumCases() == 0) {
    auto inlined =
        rewriter.create<scf::ExecuteRegionOp>(op.getLoc(), op.getResultTypes());
    rewriter.inlineRegionBefore(op.getDefaultRegion(), inlined.getRegion(),
                                inlined.getRegion().end());
    rewriter.replaceOp(op, inlined);
    return success();
  }
  auto cases = llvm::to_vector(llvm::seq(op.getNumCases()));
  llvm::sort(cases, [&](unsigned lhs, unsigned rhs) {
    return op.getCases()[lhs] < op.getCases()[rhs];
  });
  rewriter.replaceOp(op, buildSwitch(rewriter, op, cases));
  return success();
}

LogicalResult lowerExecuteRegion(scf::ExecuteRegionOp op,
                                 PatternRewriter &rewriter) {
  if (!op.getRegion().hasOneBlock())
    return failure();
  Operation *yield = op.getRegion().front().getTerminator();
  rewriter.inlineBlockBefore(&op.getRegion().front(), op);
  rewriter.replaceOp(op, yield->getOperands());
  rewriter.eraseOp(yield);
  return success();
}

/// A select of whole tensors is not elementwise in its condition.
LogicalResult lowerTensorSelect(arith::SelectOp op, PatternRewriter &rewriter) {
  if (!isa<TensorType>(op.getType()) ||
      !op.getCondition().getType().isInteger(1))
    return failure();
  auto yield = [](Value value) {
    return [value](OpBuilder &builder, Location location) {
      builder.create<scf::YieldOp>(location, value);
    };
  };
  rewriter.replaceOpWithNewOp<scf::IfOp>(op, op.getCondition(),
                                         yield(op.getTrueValue()),
                                         yield(op.getFalseValue()));
  return success();
}

LogicalResult lowerAssert(cf::AssertOp op, PatternRewriter &rewriter) {
  std::string place = describeLocation(op.getLoc()) + " (\"";
  llvm::raw_string_ostream stream(place);
  llvm::printEscapedString(op.getMsg(), stream);
  rewriter.create<RequireOp>(
      NameLoc::get(rewriter.getStringAttr(place + "\")")), op.getArg(),
      "the assertion failed", ValueRange());
  rewriter.eraseOp(op);
  return success();
}

} // namespace

void populateControlFlowPatterns(RewritePatternSet &patterns) {
  patterns.add(lowerAssert)
      .add(lowerExecuteRegion)
      .add(lowerForall)
      .add(lowerParallel)
      .add(lowerSwitch)
      .add(lowerTensorSelect);
}

} // namespace tercet
