// The index dialect, which upstream lowers only to LLVM and SPIR-V.

#include "compiler/frontend/mlir/Lowerings.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Index/IR/IndexOps.h"

using namespace mlir;

namespace tercet {
namespace {

template <typename From, typename To>
LogicalResult rename(From op, PatternRewriter &rewriter) {
  rewriter.replaceOpWithNewOp<To>(op, op->getResultTypes(), op->getOperands());
  return success();
}

template <typename From>
LogicalResult lowerConstant(From op, PatternRewriter &rewriter) {
  rewriter.replaceOpWithNewOp<arith::ConstantOp>(
      op, cast<TypedAttr>(op.getValueAttr()));
  return success();
}

LogicalResult lowerSizeOf(index::SizeOfOp op, PatternRewriter &rewriter) {
  rewriter.replaceOpWithNewOp<arith::ConstantIndexOp>(op, 64);
  return success();
}

LogicalResult lowerCompare(index::CmpOp op, PatternRewriter &rewriter) {
  // The two dialects spell their predicates alike.
  rewriter.replaceOpWithNewOp<arith::CmpIOp>(
      op,
      arith::symbolizeCmpIPredicate(index::stringifyEnum(op.getPred())).value(),
      op.getLhs(), op.getRhs());
  return success();
}

} // namespace

void populateIndexPatterns(RewritePatternSet &patterns) {
  patterns.add(lowerCompare)
      .add(lowerConstant<index::BoolConstantOp>)
      .add(lowerConstant<index::ConstantOp>)
      .add(lowerSizeOf)
      .add(rename<index::AddOp, arith::AddIOp>)
      .add(rename<index::AndOp, arith::AndIOp>)
      .add(rename<index::CastSOp, arith::IndexCastOp>)
      .add(rename<index::CastUOp, arith::IndexCastUIOp>)
      .add(rename<index::CeilDivSOp, arith::CeilDivSIOp>)
      .add(rename<index::CeilDivUOp, arith::CeilDivUIOp>)
      .add(rename<index::DivSOp, arith::DivSIOp>)
      .add(rename<index::DivUOp, arith::DivUIOp>)
      .add(rename<index::FloorDivSOp, arith::FloorDivSIOp>)
      .add(rename<index::MaxSOp, arith::MaxSIOp>)
      .add(rename<index::MaxUOp, arith::MaxUIOp>)
      .add(rename<index::MinSOp, arith::MinSIOp>)
      .add(rename<index::MinUOp, arith::MinUIOp>)
      .add(rename<index::MulOp, arith::MulIOp>)
      .add(rename<index::OrOp, arith::OrIOp>)
      .add(rename<index::RemSOp, arith::RemSIOp>)
      .add(rename<index::RemUOp, arith::RemUIOp>)
      .add(rename<index::ShlOp, arith::ShLIOp>)
      .add(rename<index::ShrSOp, arith::ShRSIOp>)
      .add(rename<index::ShrUOp, arith::ShRUIOp>)
      .add(rename<index::SubOp, arith::SubIOp>)
      .add(rename<index::XOrOp, arith::XOrIOp>);
}

} // namespace tercet
