#include "compiler/codegen/Lanes.h"

#include "compiler/codegen/KernelInterface.h"
#include "compiler/codegen/Nibbles.h"
#include "compiler/ir/Ops.h"
#include "compiler/ir/Program.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tercet {

bool Lanes::isContiguous() const { return step && matchPattern(step, m_One()); }

TensorView TensorView::getDense(Builder &b, Value memref, Type element,
                                ArrayRef<Index> sizes) {
  SmallVector<Index> strides(sizes.size(), Index(b, 1));
  for (size_t i = sizes.size(); i > 1; --i)
    strides[i - 2] = strides[i - 1] * sizes[i - 1];
  return {memref, element, Index(b, 0), SmallVector<Index>(sizes), strides};
}

static Value iota(Builder &b, int64_t width, Type element) {
  SmallVector<Attribute> values;
  for (int64_t lane = 0; lane < width; ++lane)
    values.push_back(b.getIntegerAttr(element, lane));
  return b.create<arith::ConstantOp>(
      DenseElementsAttr::get(VectorType::get(width, element), values));
}

Lanes LaneBuilder::count(Index first, bool isAligned) const {
  if (width == 1)
    return first;
  Lanes lanes(first, Index(b, 1));
  lanes.isAligned = isAligned;
  return lanes;
}

Value LaneBuilder::widen(Lanes lanes) const {
  if (width == 1 || lanes.isVarying())
    return lanes.value;
  auto type = VectorType::get(width, lanes.value.getType());
  Value first = b.createOrFold<vector::BroadcastOp>(type, lanes.value);
  if (!lanes.step)
    return first;
  Value offsets = b.createOrFold<arith::MulIOp>(
      iota(b, width, b.getIndexType()), widen(lanes.step));
  return b.createOrFold<arith::AddIOp>(first, offsets);
}

Value LaneBuilder::getMask() const {
  return mask ? mask
              : widen(b.create<arith::ConstantOp>(b.getBoolAttr(true))
                          .getResult());
}

Value LaneBuilder::takeFirst(Index count) const {
  Value left = b.createOrFold<arith::IndexCastOp>(b.getI32Type(), Value(count));
  return b.createOrFold<arith::CmpIOp>(
      arith::CmpIPredicate::slt, iota(b, width, b.getI32Type()), widen(left));
}

Value LaneBuilder::restrict(Lanes condition) const {
  return mask ? both(b, mask, widen(condition)) : widen(condition);
}

Value LaneBuilder::any(Value lanes) const {
  return b.create<vector::ReductionOp>(vector::CombiningKind::OR, lanes);
}

template <typename Op>
Lanes LaneBuilder::combine(Lanes left, Lanes right) const {
  auto build = [&](Value x, Value y) { return b.createOrFold<Op>(x, y); };
  if (left.isUniform() && right.isUniform())
    return build(left.value, right.value);
  if (!left.isVarying() && !right.isVarying()) {
    if (llvm::is_one_of<Op, arith::AddIOp, arith::SubIOp>()) {
      Value zero = Index(b, 0);
      return {
          build(left.value, right.value),
          build(left.step ? left.step : zero, right.step ? right.step : zero)};
    }
    if (std::is_same_v<Op, arith::MulIOp> && !(left.step && right.step))
      return {build(left.value, right.value),
              left.step ? build(left.step, right.value)
                        : build(left.value, right.step)};
  }
  return build(widen(left), widen(right));
}

SmallVector<Lanes> LaneBuilder::apply(Operation *op,
                                      ArrayRef<Lanes> operands) const {
  if (isa<arith::AddIOp>(op))
    return {combine<arith::AddIOp>(operands[0], operands[1])};
  if (isa<arith::SubIOp>(op))
    return {combine<arith::SubIOp>(operands[0], operands[1])};
  if (isa<arith::MulIOp>(op))
    return {combine<arith::MulIOp>(operands[0], operands[1])};

  bool uniform = llvm::all_of(operands, std::mem_fn(&Lanes::isUniform));
  Values values = llvm::map_to_vector(operands, [&](Lanes operand) {
    return uniform ? operand.value : widen(operand);
  });
  Operation *clone = b.clone(*op);
  clone->setOperands(values);
  SmallVector<Lanes> results;
  for (Value result : clone->getResults()) {
    if (!uniform)
      result.setType(VectorType::get(width, result.getType()));
    results.emplace_back(result);
  }
  return results;
}

Lanes LaneBuilder::divide(Lanes dividend, AffineBinaryOpExpr expr) const {
  int64_t divisor = cast<AffineConstantExpr>(expr.getRHS()).getValue();
  if (dividend.isAligned && divisor % width == 0)
    dividend = dividend.value;
  // A loop's index is not negative.
  return isa<AffineDimExpr>(expr.getLHS())
             ? combine<arith::DivUIOp>(dividend, Index(b, divisor))
             : combine<arith::FloorDivSIOp>(dividend, Index(b, divisor));
}

Lanes LaneBuilder::evaluate(AffineExpr expr, ArrayRef<Lanes> point) const {
  if (auto dim = dyn_cast<AffineDimExpr>(expr))
    return point[dim.getPosition()];
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return Index(b, constant.getValue());
  auto binary = cast<AffineBinaryOpExpr>(expr);
  Lanes left = evaluate(binary.getLHS(), point);
  Lanes right = evaluate(binary.getRHS(), point);
  switch (expr.getKind()) {
  case AffineExprKind::Add:
    return combine<arith::AddIOp>(left, right);
  case AffineExprKind::Mul:
    return combine<arith::MulIOp>(left, right);
  case AffineExprKind::FloorDiv:
    return divide(left, binary);
  case AffineExprKind::CeilDiv:
    return combine<arith::CeilDivSIOp>(left, right);
  default:
    return combine<arith::SubIOp>(
        left, combine<arith::MulIOp>(divide(left, binary), right));
  }
}

Lanes LaneBuilder::getAddress(const TensorView &view,
                              ArrayRef<Lanes> indices) const {
  Lanes address = view.offset;
  for (auto [index, stride] : llvm::zip_equal(indices, view.strides))
    address =
        combine<arith::AddIOp>(address, combine<arith::MulIOp>(index, stride));
  return address;
}

Lanes LaneBuilder::getAddress(const TensorView &view, AffineMap map,
                              ArrayRef<Lanes> point) const {
  return getAddress(view,
                    llvm::map_to_vector(map.getResults(), [&](AffineExpr e) {
                      return evaluate(e, point);
                    }));
}

Lanes LaneBuilder::load(const TensorView &view, Lanes address) const {
  if (getStorageBits(view.element) == 4)
    return fromStorage(b, loadNibbles(*this, view.memref, address).value,
                       view.element);
  if (address.isUniform())
    return fromStorage(b, b.create<memref::LoadOp>(view.memref, address.value),
                       view.element);
  auto type = VectorType::get(width, getStorageType(view.element));
  Value zeros = b.create<arith::ConstantOp>(b.getZeroAttr(type));
  Value stored;
  if (!address.isContiguous())
    stored = b.create<vector::GatherOp>(type, view.memref, Value(Index(b, 0)),
                                        widen(address), getMask(), zeros);
  else if (mask)
    stored = b.create<vector::MaskedLoadOp>(type, view.memref, address.value,
                                            mask, zeros);
  else
    stored = b.create<vector::LoadOp>(type, view.memref, address.value);
  return fromStorage(b, stored, view.element);
}

void LaneBuilder::store(const TensorView &view, Lanes address,
                        Lanes value) const {
  Value stored = toStorage(b, widen(value));
  if (getStorageBits(view.element) == 4)
    storeNibbles(*this, view.memref, address, stored);
  else if (width == 1)
    b.create<memref::StoreOp>(stored, view.memref, address.value);
  else if (!address.isContiguous())
    b.create<vector::ScatterOp>(view.memref, Value(Index(b, 0)), widen(address),
                                getMask(), stored);
  else if (mask)
    b.create<vector::MaskedStoreOp>(view.memref, address.value, mask, stored);
  else
    b.create<vector::StoreOp>(stored, view.memref, address.value);
}

Lanes LaneBuilder::checkIndex(Lanes index, Lanes size, bool wrap) const {
  if (index.isUniform() && size.isUniform())
    return b.createOrFold<CheckIndexOp>(index.value, size.value, wrap);

  Value given = widen(index);
  Value sizes = widen(size);
  if (wrap) {
    Value negative = b.create<arith::CmpIOp>(arith::CmpIPredicate::slt, given,
                                             widen(Index(b, 0)));
    index = Lanes(b.create<arith::SelectOp>(
        negative, b.create<arith::AddIOp>(given, sizes), given));
  }
  Value bad = restrict(Lanes(
      b.create<arith::CmpIOp>(arith::CmpIPredicate::uge, widen(index), sizes)));
  // The scalar check of the first bad lane gives the error.
  when(b, any(bad), [&] {
    forRange(b, 0, width, 1, [&](Index lane) {
      auto at = [&](Value lanes) -> Value {
        return b.create<vector::ExtractOp>(lanes, lane.getFoldResult());
      };
      when(b, at(bad), [&] {
        b.create<RequireOp>(b.create<arith::ConstantOp>(b.getBoolAttr(false)),
                            CheckIndexOp::kMessage,
                            ValueRange{at(given), at(sizes)});
      });
    });
  });
  return index;
}

bool VectorLoop::hasWidePart() const {
  return extent.getConstant().value_or(width * unroll) >= width * unroll;
}

static Index getRestBegin(const VectorLoop &loop) {
  // In this form, the alignment analysis sees the multiple.
  int64_t step = loop.width * loop.unroll;
  return loop.begin + (loop.end - loop.begin) / step * step;
}

Values VectorLoop::emitWidePart(Builder &b, ValueRange carried,
                                Body body) const {
  if (!hasWidePart())
    return carried;
  LaneBuilder lanes(b, width * unroll);
  return forRange(b, begin, hasRest() ? getRestBegin(*this) : end, lanes.width,
                  carried, [&](Index first, ValueRange values) {
                    return body(lanes, lanes.count(first, isAligned), values);
                  });
}

Values VectorLoop::emitRest(Builder &b, ValueRange carried, Body body) const {
  if (!hasRest())
    return carried;
  return forRange(b, getRestBegin(*this), end, width, carried,
                  [&](Index first, ValueRange values) {
                    Value mask;
                    if (!extent.isMultipleOf(width))
                      mask = LaneBuilder(b, width).takeFirst(end - first);
                    LaneBuilder lanes(b, width, mask);
                    return body(lanes, lanes.count(first, isAligned), values);
                  });
}

void VectorLoop::emit(
    Builder &b, function_ref<void(const LaneBuilder &, Lanes)> body) const {
  auto step = [&](const LaneBuilder &lanes, Lanes index, ValueRange) {
    body(lanes, index);
    return Values();
  };
  emitWidePart(b, {}, step);
  emitRest(b, {}, step);
}

} // namespace tercet
