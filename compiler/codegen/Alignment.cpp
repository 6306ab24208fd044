#include "compiler/codegen/Alignment.h"

#include "compiler/ir/Ops.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tercet {

/// Those of 0.
static constexpr int kAllBits = 64;

static int countZeroBits(int64_t value) {
  return llvm::countr_zero<uint64_t>(value);
}

static int countZeroBits(Attribute claim) {
  auto multiple = dyn_cast_if_present<IntegerAttr>(claim);
  return multiple && multiple.getInt() > 0 ? countZeroBits(multiple.getInt())
                                           : 0;
}

static int64_t toMultiple(int bits) {
  return int64_t{1} << std::min(bits, countZeroBits(kBufferAlignment));
}

/// From a count of elements to one of bytes, for the narrowest way in which a
/// target might store them.
static int toBytes(int bits, Value memref) {
  Type element = getElementTypeOrSelf(memref);
  int64_t width = element.isIntOrFloat() ? element.getIntOrFloatBitWidth()
                  : element.isIndex()    ? 32
                                         : 8;
  return std::max(bits + countZeroBits(width) - 3, 0);
}

void markGuarantees(Operation *kernel, ValueRange buffers, ValueRange words) {
  auto mark = [&](StringRef from, ValueRange values, StringRef to) {
    auto multiples = kernel->getAttrOfType<DenseI64ArrayAttr>(from);
    if (!multiples)
      return;
    for (auto [value, multiple] :
         llvm::zip_equal(values, multiples.asArrayRef())) {
      Attribute claim = mlir::Builder(kernel).getI64IntegerAttr(multiple);
      if (multiple == 1)
        continue;
      if (auto argument = dyn_cast<BlockArgument>(value))
        cast<FunctionOpInterface>(argument.getOwner()->getParentOp())
            .setArgAttr(argument.getArgNumber(), to, claim);
      else
        value.getDefiningOp()->setAttr(to, claim);
    }
  };
  mark(kBufferAlignmentsAttr, buffers, kAlignmentAttr);
  mark(kWordMultiplesAttr, words, kMultipleAttr);
}

std::optional<VectorAccess> VectorAccess::match(Operation *op) {
  return TypeSwitch<Operation *, std::optional<VectorAccess>>(op)
      .Case<vector::LoadOp, vector::MaskedLoadOp, vector::MaskedStoreOp,
            vector::StoreOp>([](auto access) {
        return VectorAccess{access.getBase(), access.getIndices()};
      })
      .Default([](Operation *) { return std::nullopt; });
}

AlignmentAnalysis::AlignmentAnalysis(Operation *op) {
  auto function = cast<FunctionOpInterface>(op);
  for (BlockArgument argument : function.getArguments())
    limit(argument, countZeroBits(function.getArgAttr(
                        argument.getArgNumber(),
                        isa<MemRefType>(argument.getType()) ? kAlignmentAttr
                                                            : kMultipleAttr)));
  // Each value starts as a multiple of everything, and only ever loses bits.
  // What is left once nothing changes holds by induction over the loops.
  do {
    hasChanged = false;
    function.getFunctionBody().walk<WalkOrder::PreOrder>(
        [&](Operation *nested) { visit(nested); });
  } while (hasChanged);
}

int64_t AlignmentAnalysis::getMultiple(Value value) const {
  return toMultiple(get(value));
}

int64_t AlignmentAnalysis::getAlignment(Value memref,
                                        ValueRange indices) const {
  return toMultiple(getElement(
      memref, SmallVector<OpFoldResult>(indices.begin(), indices.end())));
}

int AlignmentAnalysis::get(OpFoldResult value) const {
  if (auto constant = dyn_cast<Attribute>(value))
    return countZeroBits(cast<IntegerAttr>(constant).getInt());
  // One that no visit has reached is an argument of a region that is not known.
  return zeroBits.lookup(cast<Value>(value));
}

int AlignmentAnalysis::getStride(Value memref, unsigned dimension) const {
  auto type = cast<MemRefType>(memref.getType());
  SmallVector<int64_t> strides;
  int64_t offset = 0;
  if (failed(type.getStridesAndOffset(strides, offset)))
    return 0;
  if (!ShapedType::isDynamic(strides[dimension]))
    return countZeroBits(strides[dimension]);

  if (auto op = memref.getDefiningOp<memref::AssumeAlignmentOp>())
    return getStride(op.getMemref(), dimension);
  if (auto op = memref.getDefiningOp<memref::ReinterpretCastOp>())
    return get(op.getMixedStrides()[dimension]);
  if (auto op = memref.getDefiningOp<memref::SubViewOp>())
    return op.getDroppedDims().any() ? 0
                                     : getStride(op.getSource(), dimension) +
                                           get(op.getMixedStrides()[dimension]);
  if (!type.getLayout().isIdentity())
    return 0;
  // The product of the later sizes.
  ValueRange sizes =
      TypeSwitch<Operation *, ValueRange>(
          memref.getDefiningOp() ? memref.getDefiningOp()
                                 : memref.getParentBlock()->getParentOp())
          .Case<memref::AllocOp, memref::AllocaOp>(
              [](auto op) { return op.getDynamicSizes(); })
          .Case([](memref::ViewOp op) { return op.getSizes(); })
          .Default(ValueRange());
  int bits = 0;
  for (unsigned later = dimension + 1; later < type.getRank(); ++later)
    if (!type.isDynamicDim(later))
      bits += countZeroBits(type.getDimSize(later));
    else if (!sizes.empty())
      bits += get(sizes[type.getDynamicDimIndex(later)]);
  return bits;
}

int AlignmentAnalysis::getElement(Value memref,
                                  ArrayRef<OpFoldResult> indices) const {
  int bits = get(memref);
  for (auto [dimension, index] : llvm::enumerate(indices))
    bits = std::min(bits,
                    toBytes(get(index) + getStride(memref, dimension), memref));
  return bits;
}

int AlignmentAnalysis::inferInteger(Operation *op) const {
  if (APInt constant; matchPattern(op, m_ConstantInt(&constant)))
    return constant.isZero() ? kAllBits
                             : static_cast<int>(constant.countr_zero());
  auto operand = [&](unsigned position) {
    return get(op->getOperand(position));
  };
  auto getRight = [](Operation *binary) {
    return getConstantIntValue(binary->getOperand(1)).value_or(-1);
  };

  // `x - x % m` rounds to a multiple of m. The remainder itself is one of
  // nothing.
  if (Operation *rest =
          isa<arith::SubIOp>(op) ? op->getOperand(1).getDefiningOp() : nullptr;
      isa_and_present<arith::RemSIOp, arith::RemUIOp>(rest) &&
      rest->getOperand(0) == op->getOperand(0) && getRight(rest) > 0)
    return countZeroBits(getRight(rest));
  if (isa<arith::AddIOp, arith::SubIOp, arith::OrIOp, arith::XOrIOp,
          arith::MinSIOp, arith::MinUIOp, arith::MaxSIOp, arith::MaxUIOp>(op))
    return std::min(operand(0), operand(1));
  if (isa<arith::SelectOp>(op))
    return std::min(operand(1), operand(2));
  if (isa<arith::MulIOp>(op))
    return operand(0) + operand(1);
  if (isa<arith::AndIOp>(op))
    return std::max(operand(0), operand(1));
  if (isa<arith::ExtSIOp, arith::ExtUIOp, arith::TruncIOp, arith::IndexCastOp,
          arith::IndexCastUIOp>(op))
    return operand(0);
  // A quotient keeps something only if the division is exact.
  if (isa<arith::DivSIOp, arith::DivUIOp, arith::FloorDivSIOp,
          arith::CeilDivSIOp, arith::CeilDivUIOp>(op))
    return getRight(op) > 0 && llvm::isPowerOf2_64(getRight(op))
               ? operand(0) - countZeroBits(getRight(op))
               : 0;
  // A shift by the width or more gives any value.
  if (isa<arith::ShLIOp, arith::ShRSIOp, arith::ShRUIOp>(op)) {
    Type type = op->getResult(0).getType();
    int64_t amount = getRight(op);
    if (amount < 0 ||
        amount >= (type.isIndex() ? 32 : type.getIntOrFloatBitWidth()))
      return 0;
    return operand(0) +
           static_cast<int>(isa<arith::ShLIOp>(op) ? amount : -amount);
  }
  // A model can put attributes on its ops, but has none that reads memory.
  return hasSingleEffect<MemoryEffects::Read>(op)
             ? countZeroBits(op->getAttr(kMultipleAttr))
             : 0;
}

int AlignmentAnalysis::inferAddress(Operation *operation) const {
  return TypeSwitch<Operation *, int>(operation)
      .Case<AllocateOp, ExchangeOp, SendOp, WeightOp>(
          [](auto) { return countZeroBits(kBufferAlignment); })
      // If a buffer is copied to be written, the copy is no less aligned.
      .Case<MakeWritableOp, RetainOp>([&](auto op) {
        return std::min(get(op.getSource()), countZeroBits(kBufferAlignment));
      })
      .Case<memref::AllocOp, memref::AllocaOp>([](auto op) {
        return op.getType().getLayout().isIdentity()
                   ? countZeroBits(op.getAlignmentAttr())
                   : 0;
      })
      .Case([&](memref::AssumeAlignmentOp op) {
        return std::max(get(op.getMemref()), countZeroBits(op.getAlignment()));
      })
      .Case<memref::CastOp, memref::CollapseShapeOp, memref::ExpandShapeOp,
            memref::TransposeOp>(
          [&](Operation *op) { return get(op->getOperand(0)); })
      .Case([&](arith::SelectOp op) {
        return std::min(get(op.getTrueValue()), get(op.getFalseValue()));
      })
      .Case([&](memref::ViewOp op) {
        return std::min(get(op.getSource()), get(op.getByteShift()));
      })
      .Case([&](memref::SubViewOp op) {
        return getElement(op.getSource(), op.getMixedOffsets());
      })
      .Case([&](memref::ReinterpretCastOp op) {
        // Its offset counts from the allocation, and not from the source.
        auto source = dyn_cast<MemRefType>(op.getSource().getType());
        return source && source.getLayout().isIdentity()
                   ? std::min(get(op.getSource()),
                              toBytes(get(op.getMixedOffsets()[0]), op))
                   : 0;
      })
      .Default(0);
}

void AlignmentAnalysis::visit(Operation *op) {
  if (auto loop = dyn_cast<scf::ForOp>(op)) {
    limit(loop.getInductionVar(),
          std::min(get(loop.getLowerBound()), get(loop.getStep())));
    limit(loop.getRegionIterArgs(), loop.getInitArgs());
    limit(loop.getResults(), loop.getInitArgs());
  } else if (auto loop = dyn_cast<scf::WhileOp>(op)) {
    limit(loop.getBeforeArguments(), loop.getInits());
  } else if (auto test = dyn_cast<scf::ConditionOp>(op)) {
    limit(test.getParentOp().getAfterArguments(), test.getArgs());
    limit(test.getParentOp().getResults(), test.getArgs());
  } else if (isa<scf::YieldOp>(op)) {
    Operation *parent = op->getParentOp();
    if (auto loop = dyn_cast<scf::ForOp>(parent))
      limit(loop.getRegionIterArgs(), op->getOperands());
    if (auto loop = dyn_cast<scf::WhileOp>(parent))
      limit(loop.getBeforeArguments(), op->getOperands());
    else if (isa<scf::ForOp, scf::IfOp>(parent))
      limit(parent->getResults(), op->getOperands());
  } else if (op->getNumResults() == 1 && op->getNumRegions() == 0) {
    Value result = op->getResult(0);
    if (result.getType().isIntOrIndex())
      limit(result, inferInteger(op));
    else if (isa<MemRefType, BufferType>(result.getType()))
      limit(result, inferAddress(op));
  }
}

void AlignmentAnalysis::limit(Value value, int bits) {
  bits = std::clamp(bits, 0, kAllBits);
  // Nothing has used a value that is met for the first time.
  if (int &known = zeroBits.try_emplace(value, bits).first->second;
      bits < known) {
    known = bits;
    hasChanged = true;
  }
}

void AlignmentAnalysis::limit(ValueRange values, ValueRange sources) {
  for (auto [value, source] : llvm::zip_equal(values, sources))
    limit(value, get(source));
}

} // namespace tercet
