#include "compiler/codegen/KernelScope.h"

#include "compiler/codegen/KernelInterface.h"
#include "compiler/ir/Generics.h"
#include "compiler/ir/Ops.h"
#include "compiler/ir/Sizes.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using linalg::GenericOp;

namespace tercet {

KernelScope::KernelScope(Builder &b, func::FuncOp kernel, ValueRange buffers,
                         ValueRange words)
    : b(b) {
  auto next = words.begin();
  for (Value argument : kernel.getArguments()) {
    auto type = dyn_cast<RankedTensorType>(argument.getType());
    if (!type) {
      scalars[argument] = fromWord(b, *next++, argument.getType());
      continue;
    }
    SmallVector<Index> sizes;
    for (int64_t size : type.getShape())
      sizes.push_back(ShapedType::isDynamic(size)
                          ? Index(b, fromWord(b, *next++, b.getIndexType()))
                          : Index(b, size));
    views.try_emplace(
        argument, TensorView::getDense(b, {}, type.getElementType(), sizes));
  }
  for (Operation &op : kernel.front().without_terminator())
    place(&op);
  for (auto [tensor, buffer] :
       llvm::zip_equal(getBufferTensors(kernel), buffers))
    getView(tensor).memref = buffer;

  for (Value result : kernel.front().getTerminator()->getOperands()) {
    if (Value tied = getTiedArgument(result))
      getView(result).memref = getView(tied).memref;
    // The source of an insertion is computed straight into its slice.
    if (auto insert = result.getDefiningOp<tensor::InsertSliceOp>()) {
      TensorView &whole = getView(result);
      TensorView &slice = getView(insert.getSource());
      slice.memref = whole.memref;
      slice.isDense = false;
      slice.strides.clear();
      llvm::SmallBitVector dropped = insert.getDroppedDims();
      for (auto [dimension, offset, step, stride] :
           llvm::enumerate(insert.getMixedOffsets(), insert.getMixedStrides(),
                           whole.strides)) {
        slice.offset = slice.offset + getIndex(offset) * stride;
        if (!dropped[dimension])
          slice.strides.push_back(getIndex(step) * stride);
      }
    }
  }
}

Index KernelScope::getIndex(OpFoldResult value) {
  return Index::get(b,
                    isa<Value>(value) ? scalars.at(cast<Value>(value)) : value);
}

void KernelScope::place(Operation *op) {
  if (auto empty = dyn_cast<tensor::EmptyOp>(op)) {
    SmallVector<Index> sizes;
    for (OpFoldResult size : empty.getMixedSizes())
      sizes.push_back(getIndex(size));
    views.try_emplace(
        empty,
        TensorView::getDense(b, {}, empty.getType().getElementType(), sizes));
  } else if (isa<tensor::CastOp, tensor::CollapseShapeOp,
                 tensor::ExpandShapeOp>(op)) {
    // Whoever gives memory to its source gives the same to it.
    const TensorView &source = getView(op->getOperand(0));
    SmallVector<Index> sizes;
    if (auto expansion = dyn_cast<tensor::ExpandShapeOp>(op))
      for (OpFoldResult size : expansion.getMixedOutputShape())
        sizes.push_back(getIndex(size));
    else if (auto collapse = dyn_cast<tensor::CollapseShapeOp>(op))
      for (const ReassociationIndices &group :
           collapse.getReassociationIndices())
        sizes.push_back(product(
            b, ArrayRef(source.sizes).slice(group.front(), group.size())));
    else
      sizes = source.sizes;
    for (auto [size, known] :
         llvm::zip(sizes, cast<ShapedType>(op->getResultTypes()[0]).getShape()))
      if (ShapedType::isStatic(known))
        size = Index(b, known);
    views.try_emplace(op->getResult(0),
                      TensorView::getDense(b, {}, source.element, sizes));
  } else if (auto writer = dyn_cast<DestinationStyleOpInterface>(op)) {
    for (auto [result, init] :
         llvm::zip(op->getResults(), writer.getDpsInits()))
      views.try_emplace(result, TensorView(getView(init)));
    if (Value fill = getFillValue(op->getResult(0)))
      keepInRegister(op->getResult(0), scalars.at(fill));
  } else {
    scalars[op->getResult(0)] = b.clone(*op)->getResult(0);
  }
}

void KernelScope::isolate(function_ref<void()> build) {
  llvm::SaveAndRestore outerScalars(scalars);
  llvm::SaveAndRestore outerDerivations(derivations);
  build();
}

SmallVector<Index> KernelScope::getLoopSizes(GenericOp op) {
  return tercet::getLoopSizes(op, [&](Value tensor, int64_t dimension) {
    return getView(tensor).sizes[dimension];
  });
}

Lanes KernelScope::read(const LaneBuilder &lanes, OpOperand &operand,
                        ArrayRef<Lanes> point) {
  if (Value scalar = scalars.lookup(operand.get()))
    return scalar;
  AffineMap map =
      cast<GenericOp>(operand.getOwner()).getMatchingIndexingMap(&operand);
  auto getIndices = [&] {
    return llvm::map_to_vector(map.getResults(), [&](AffineExpr expr) {
      return lanes.evaluate(expr, point);
    });
  };
  if (Derivation derivation = derivations.lookup(operand.get()))
    return derivation(getIndices());
  if (GenericOp producer = getProducer(operand.get()))
    return evaluate(lanes, producer, getIndices())[0];
  const TensorView &view = getView(operand.get());
  // Any value will do for an element of `tensor.empty`.
  if (!view.memref)
    return Lanes(b.create<arith::ConstantOp>(b.getZeroAttr(view.element)));
  return lanes.load(view, lanes.getAddress(view, map, point));
}

void KernelScope::write(const LaneBuilder &lanes, OpResult result,
                        ArrayRef<Lanes> point, Lanes element) {
  const TensorView &view = getView(result);
  AffineMap map =
      cast<GenericOp>(result.getOwner()).getIndexingMapMatchingResult(result);
  lanes.store(view, lanes.getAddress(view, map, point), element);
}

bool KernelScope::isVectorizable(GenericOp op) {
  return !op.getBody()
              ->walk([](Operation *step) {
                bool known =
                    OpTrait::hasElementwiseMappableTraits(step) ||
                    isa<CheckIndexOp, arith::ConstantOp, linalg::IndexOp,
                        linalg::YieldOp, scf::IfOp, scf::YieldOp, tensor::DimOp,
                        tensor::ExtractOp>(step);
                return known ? WalkResult::advance() : WalkResult::interrupt();
              })
              .wasInterrupted();
}

static Lanes readElement(const LaneBuilder &lanes, const TensorView &view,
                         ArrayRef<Lanes> indices) {
  if (!view.memref)
    return Lanes(
        lanes.b.create<arith::ConstantOp>(lanes.b.getZeroAttr(view.element)));
  return lanes.load(view, lanes.getAddress(view, indices));
}

/// One run of a body.
class KernelScope::Evaluation {
public:
  Evaluation(KernelScope &scope, ArrayRef<Lanes> point,
             DenseMap<Value, Lanes> values)
      : scope(scope), b(scope.b), point(point), values(std::move(values)) {}

  /// Gives the operands of the block's terminator.
  SmallVector<Lanes> run(const LaneBuilder &lanes, Block &block) {
    for (Operation &op : block.without_terminator()) {
      b.setLoc(op.getLoc());
      for (auto [result, value] :
           llvm::zip_equal(op.getResults(), run(lanes, &op)))
        values[result] = value;
    }
    return lookup(block.getTerminator()->getOperands());
  }

private:
  using Results = SmallVector<Lanes>;

  Lanes lookup(Value value) {
    auto found = values.find(value);
    return found != values.end() ? found->second : scope.scalars.at(value);
  }

  Results lookup(ValueRange range) {
    return llvm::map_to_vector(range,
                               [&](Value value) { return lookup(value); });
  }

  static Values scalarsOf(ArrayRef<Lanes> uniform) {
    return llvm::map_to_vector(uniform,
                               [](Lanes lanes) { return lanes.value; });
  }

  Results run(const LaneBuilder &lanes, Operation *operation) {
    return TypeSwitch<Operation *, Results>(operation)
        .Case([&](linalg::IndexOp op) { return Results{point[op.getDim()]}; })
        .Case([&](tensor::DimOp op) {
          return Results{scope.getView(op.getSource())
                             .sizes[op.getConstantIndex().value_or(0)]};
        })
        .Case([&](tensor::ExtractOp op) {
          const TensorView &view = scope.getView(op.getTensor());
          if (!view.memref)
            keepChecks(op);
          return Results{
              readElement(lanes, view, lookup(ValueRange(op.getIndices())))};
        })
        .Case([&](CheckIndexOp op) {
          return Results{lanes.checkIndex(lookup(Value(op.getIndex())),
                                          lookup(Value(op.getSize())),
                                          op.getWrap())};
        })
        .Default([&](Operation *op) {
          if (op->getNumRegions() == 0)
            return lanes.apply(op, lookup(ValueRange(op->getOperands())));
          return lanes.width == 1 ? runScalarRegions(lanes, op)
                                  : runBranch(lanes, cast<scf::IfOp>(op));
        });
  }

  /// A read of `tensor.empty` makes no use of its indices, so their scalar
  /// checks would be removed. Those of vectors are requirements already.
  void keepChecks(Operation *user) {
    for (Value operand : user->getOperands()) {
      Operation *step = operand.getDefiningOp();
      if (!step || !operand.getType().isIndex() || !values.contains(operand))
        continue;
      keepChecks(step);
      auto check = lookup(operand).value.getDefiningOp<CheckIndexOp>();
      if (!check)
        continue;
      Index index(b, Value(check.getIndex())), size(b, Value(check.getSize()));
      Index wrapped =
          check.getWrap() ? (index + size).onlyIf(index < 0, index) : index;
      b.setLoc(check.getLoc());
      b.create<RequireOp>(wrapped.isBelow(size), CheckIndexOp::kMessage,
                          ValueRange{index, size});
    }
  }

  Results runScalarRegions(const LaneBuilder &lanes, Operation *op) {
    Operation *clone = b.cloneWithoutRegions(*op);
    clone->setOperands(scalarsOf(lookup(ValueRange(op->getOperands()))));
    for (auto [from, to] : llvm::zip(op->getRegions(), clone->getRegions()))
      for (Block &block : from) {
        OpBuilder::InsertionGuard guard(b);
        Block *body = b.createBlock(&to);
        for (Value argument : block.getArguments())
          values[argument] =
              Lanes(body->addArgument(argument.getType(), argument.getLoc()));
        Values yielded = scalarsOf(run(lanes, block));
        b.clone(*block.getTerminator())->setOperands(yielded);
      }
    return {clone->result_begin(), clone->result_end()};
  }

  /// Where lanes disagree, each side runs for its own, if it has any.
  Results runBranch(const LaneBuilder &lanes, scf::IfOp op) {
    SmallVector<Type> types;
    for (Type type : op.getResultTypes())
      types.push_back(VectorType::get(lanes.width, type));
    auto runSide = [&](const LaneBuilder &active, Block *block) {
      return llvm::map_to_vector(
          block ? run(active, *block) : Results(),
          [&](Lanes value) { return active.widen(value); });
    };
    Lanes condition = lookup(Value(op.getCondition()));
    if (condition.isUniform()) {
      Values results = branch(
          b, condition.value, types,
          [&] { return runSide(lanes, op.thenBlock()); },
          [&] { return runSide(lanes, op.elseBlock()); });
      return {results.begin(), results.end()};
    }

    auto runWhere = [&](Value holds, Block *block) {
      LaneBuilder active(b, lanes.width, lanes.restrict(holds));
      return branch(
          b, lanes.any(active.mask), types,
          [&] { return runSide(active, block); },
          [&] {
            return llvm::map_to_vector(types, [&](Type type) -> Value {
              return b.create<arith::ConstantOp>(b.getZeroAttr(type));
            });
          });
    };
    Value always =
        lanes.widen(Lanes(b.create<arith::ConstantOp>(b.getBoolAttr(true))));
    Values whenTrue = runWhere(condition.value, op.thenBlock());
    Values whenFalse = runWhere(
        b.create<arith::XOrIOp>(condition.value, always), op.elseBlock());
    Results results;
    for (auto [yes, no] : llvm::zip(whenTrue, whenFalse))
      results.emplace_back(b.create<arith::SelectOp>(condition.value, yes, no));
    return results;
  }

  KernelScope &scope;
  Builder &b;
  ArrayRef<Lanes> point;
  DenseMap<Value, Lanes> values;
};

SmallVector<Lanes> KernelScope::evaluate(const LaneBuilder &lanes, GenericOp op,
                                         ArrayRef<Lanes> point,
                                         DenseMap<Value, Lanes> given) {
  for (OpOperand &operand : op->getOpOperands()) {
    Value argument = op.getMatchingBlockArgument(&operand);
    if (!argument.use_empty() && !given.contains(argument))
      given[argument] = read(lanes, operand, point);
  }
  return Evaluation(*this, point, std::move(given)).run(lanes, *op.getBody());
}

Lanes KernelScope::evaluate(const LaneBuilder &lanes, Value value,
                            ArrayRef<Lanes> point, Arguments &known) {
  auto op = dyn_cast<GenericOp>(value.getParentBlock()->getParentOp());
  if (!op)
    return scalars.at(value);
  if (auto found = known.find(value); found != known.end())
    return found->second;
  Operation *step = value.getDefiningOp();
  if (!step)
    return known[value] =
               read(lanes, *op.getMatchingOpOperand(cast<BlockArgument>(value)),
                    point);
  if (auto loop = dyn_cast<linalg::IndexOp>(step))
    return point[loop.getDim()];
  SmallVector<Lanes> operands;
  if (auto element = dyn_cast<tensor::ExtractOp>(step)) {
    for (Value index : element.getIndices())
      operands.push_back(evaluate(lanes, index, point, known));
    return known[value] =
               readElement(lanes, getView(element.getTensor()), operands);
  }
  for (Value operand : step->getOperands())
    operands.push_back(evaluate(lanes, operand, point, known));
  for (auto [result, computed] :
       llvm::zip(step->getResults(), lanes.apply(step, operands)))
    known[result] = computed;
  return known[value];
}

SmallVector<Lanes> KernelScope::evaluate(const LaneBuilder &lanes, Block &body,
                                         ArrayRef<Lanes> arguments) {
  Arguments given;
  for (auto [argument, value] : llvm::zip_equal(body.getArguments(), arguments))
    given[argument] = value;
  return Evaluation(*this, {}, std::move(given)).run(lanes, body);
}

} // namespace tercet
