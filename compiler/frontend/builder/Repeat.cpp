#include "compiler/frontend/builder/Repeat.h"

#include "compiler/frontend/builder/Names.h"
#include "compiler/frontend/builder/Views.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tercet::frontend {
namespace {

bool mentionsSymbolFrom(const Expr &expr, unsigned first) {
  for (const symbolic::Term &term : expr.getTerms())
    for (const symbolic::AtomRef &atom : term.factors)
      if (atom->kind == symbolic::Atom::Kind::Symbol
              ? atom->symbol >= first
              : llvm::any_of(atom->operands, [&](const Expr &operand) {
                  return mentionsSymbolFrom(operand, first);
                }))
        return true;
  return false;
}

/// A tensor that the loop carries. A size that may change has no entry.
struct Carried {
  Type getType() const {
    return RankedTensorType::get(
        llvm::map_to_vector(sizes,
                            [](const std::optional<Expr> &size) {
                              return (size ? size->getInt64() : std::nullopt)
                                  .value_or(ShapedType::kDynamic);
                            }),
        getSignless(type));
  }

  Tensor describe(Builder &builder, Value value) const {
    Tensor tensor{.type = type, .value = value};
    for (auto [axis, size] : llvm::enumerate(sizes))
      tensor.shape.push_back(
          size ? *size
               : builder.sizes.define(
                     builder.ir.create<tensor::DimOp>(value, axis)));
    return tensor;
  }

  Type type;
  SmallVector<std::optional<Expr>> sizes;
};

/// An `scf.while` of the iteration, whether to proceed, the state and the
/// stacks. Its body is built first, as the types depend on that.
class Loop {
public:
  Loop(Builder &builder, const Expr &count, const Turn &start)
      : builder(builder), ir(builder.ir), sizes(builder.sizes),
        count(sizes.simplify(max(count, 0))), start(start),
        firstInnerSymbol(sizes.countSymbols()) {
    for (const Tensor &tensor : start.state) {
      Exprs shape = sizes.simplify(tensor.shape);
      carried.push_back({tensor.type, {shape.begin(), shape.end()}});
    }
  }

  FailureOr<Turn> build(Step step) {
    for (;;) {
      FailureOr<bool> isStable = buildBody(step);
      if (failed(isStable))
        return failure();
      if (*isStable)
        return buildOp();
      if (failed(builder.countRetry(
              "loops that change the sizes of what they carry")))
        return failure();
    }
  }

private:
  static constexpr size_t kScalars = 2;

  Tensor addArgument(const Carried &each) {
    return each.describe(
        builder, body->front().addArgument(each.getType(), ir.getLoc()));
  }

  /// Gives false if it finds more sizes that change.
  FailureOr<bool> buildBody(Step step) {
    OpBuilder::InsertionGuard guard(ir);
    body = std::make_unique<Region>();
    Block *block =
        ir.createBlock(body.get(), {}, {ir.getIndexType(), ir.getI1Type()},
                       {ir.getLoc(), ir.getLoc()});
    Expr iteration =
        sizes.define(block->getArgument(0),
                     {symbolic::Integer(0), symbolic::Integer(INT64_MAX - 1)});
    Sizes::Scope scope(sizes, less(iteration, count));
    Tensors state;
    for (const Carried &each : carried)
      state.push_back(addArgument(each));
    builder.iterations.push_back(iteration);
    FailureOr<Turn> turn = step(iteration, state);
    builder.iterations.pop_back();
    if (failed(turn) || failed(checkState(turn->state)))
      return failure();
    if (loosen(turn->state))
      return false;

    isCounted = start.proceeds == 1 && sizes.proves(turn->proceeds);
    Tensors next = turn->state;
    for (const Tensor &tensor : turn->stacked)
      if (failed(push(tensor, iteration, next.emplace_back())))
        return failure();
    SmallVector<Value> values = {sizes.materialize(iteration + 1),
                                 sizes.materializeCondition(turn->proceeds)};
    append(values, next);
    ir.create<scf::YieldOp>(values);
    return true;
  }

  void append(SmallVector<Value> &values, const Tensors &tensors) {
    for (auto [tensor, each] : llvm::zip_equal(tensors, carried))
      values.push_back(
          builder.castTo(builder.materialize(tensor), each.getType()));
  }

  LogicalResult checkState(const Tensors &state) {
    for (auto [index, before, after] : llvm::enumerate(start.state, state))
      if (before.type != after.type || before.getRank() != after.getRank())
        return builder.error()
               << "carried value " << index << " is "
               << getTypeName(before.type) << " of rank " << before.getRank()
               << " before an iteration and " << getTypeName(after.type)
               << " of rank " << after.getRank() << " after it";
    return success();
  }

  bool loosen(const Tensors &state) {
    bool changed = false;
    for (auto [each, tensor] : llvm::zip_equal(carried, state))
      for (auto [size, next] : llvm::zip_equal(each.sizes, tensor.shape))
        if (size && !sizes.proves(equal(*size, next))) {
          size.reset();
          changed = true;
        }
    return changed;
  }

  /// Starts a stack, and gives it with `tensor` in its place. Unless its shape
  /// is known before the loop, it starts empty and doubles.
  LogicalResult push(const Tensor &tensor, const Expr &iteration,
                     Tensor &stack) {
    Exprs shape = sizes.simplify(tensor.shape);
    Carried each{tensor.type, {std::nullopt}};
    for (const Expr &size : shape)
      each.sizes.push_back(mentionsSymbolFrom(size, firstInnerSymbol)
                               ? std::nullopt
                               : std::optional(size));
    if (isCounted && llvm::count(each.sizes, std::nullopt) == 1)
      each.sizes[0] = count;
    carried.push_back(each);
    stack = addArgument(each);
    if (!each.sizes[0]) {
      for (auto [size, before] :
           llvm::zip_equal(shape, llvm::drop_begin(stack.shape)))
        if (failed(sizes.require(
                either(equal(iteration, 0), equal(size, before)),
                "a scan output has the size {} in one iteration and {} in the "
                "next",
                {before, size})))
          return failure();
      stack = each.describe(builder, grow(stack, iteration, shape));
    }
    Exprs offsets(shape.size() + 1, 0), steps(offsets.size(), 1);
    offsets[0] = iteration;
    shape.insert(shape.begin(), 1);
    Value slice = builder.materialize(reshape(builder, tensor, shape));
    stack.value = ir.create<tensor::InsertSliceOp>(
        slice, stack.value, sizes.fold(offsets), sizes.fold(shape),
        sizes.fold(steps));
    return success();
  }

  Value grow(const Tensor &stack, const Expr &iteration, const Exprs &shape) {
    Type type = stack.value.getType();
    auto op = ir.create<scf::IfOp>(
        type, sizes.materializeCondition(equal(iteration, stack.shape[0])),
        /*withElseRegion=*/true);
    OpBuilder::InsertionGuard guard(ir);
    Sizes::Scope scope(sizes, 1);
    ir.setInsertionPointToStart(op.thenBlock());
    Exprs larger = {min(count, iteration * 2 + 1)};
    larger.append(shape);
    Exprs zeros(larger.size(), 0), ones(larger.size(), 1);
    Value empty = builder.createEmpty(larger, stack.type).value;
    Value source = builder.materialize(stack);
    ir.create<scf::YieldOp>(builder.castTo(
        ir.create<tensor::InsertSliceOp>(source, empty, sizes.fold(zeros),
                                         sizes.fold(stack.shape),
                                         sizes.fold(ones)),
        type));
    ir.setInsertionPointToStart(op.elseBlock());
    ir.create<scf::YieldOp>(stack.value);
    return op.getResult(0);
  }

  Turn buildOp() {
    size_t states = start.state.size();
    Tensors first = start.state;
    for (Carried &each : llvm::drop_begin(carried, states)) {
      // Only the body, which may not run, has checked that these are sizes.
      for (std::optional<Expr> &size : each.sizes)
        if (size)
          size = sizes.simplify(max(*size, 0));
      first.push_back(builder.createEmpty(
          llvm::map_to_vector(
              each.sizes, [](const auto &size) { return size.value_or(0); }),
          each.type));
    }
    SmallVector<Value> values = {sizes.materialize(0),
                                 sizes.materializeCondition(start.proceeds)};
    for (auto [tensor, argument] :
         llvm::zip_equal(first, body->getArguments().drop_front(kScalars)))
      values.push_back(
          builder.castTo(builder.materialize(tensor), argument.getType()));
    Value end = sizes.materialize(count);
    auto op = ir.create<scf::WhileOp>(
        ValueRange(values).getTypes(), values,
        [&](OpBuilder &, Location, ValueRange state) {
          ir.create<scf::ConditionOp>(
              ir.create<arith::AndIOp>(
                  state[1], ir.create<arith::CmpIOp>(arith::CmpIPredicate::slt,
                                                     state[0], end)),
              state);
        },
        nullptr);
    op.getAfter().takeBody(*body);

    Turn result;
    for (auto [index, each, value] :
         llvm::enumerate(carried, op.getResults().drop_front(kScalars)))
      (index < states ? result.state : result.stacked)
          .push_back(each.describe(builder, value));
    Expr done = isCounted ? count : sizes.define(op.getResult(0));
    for (Tensor &stack : result.stacked) {
      Slice used(stack);
      used.sizes[0] = done;
      stack = extractSlice(builder, stack, used);
    }
    return result;
  }

  Builder &builder;
  ImplicitLocOpBuilder &ir;
  Sizes &sizes;
  Expr count;
  const Turn &start;
  unsigned firstInnerSymbol;
  /// The state, and then the stacks.
  SmallVector<Carried> carried;
  std::unique_ptr<Region> body;
  /// It runs all `count` iterations.
  bool isCounted = false;
};

} // namespace

FailureOr<Turn> repeat(Builder &builder, const Expr &count, const Turn &start,
                       Step step) {
  return Loop(builder, count, start).build(step);
}

} // namespace tercet::frontend
