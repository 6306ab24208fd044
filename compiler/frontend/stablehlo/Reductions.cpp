// Ops that combine elements by a region: over dimensions, or over windows.

#include "compiler/frontend/builder/RunningTotals.h"
#include "compiler/frontend/builder/Scatter.h"
#include "compiler/frontend/builder/Views.h"
#include "compiler/frontend/stablehlo/Lowerings.h"
#include "compiler/frontend/stablehlo/Padding.h"
#include "compiler/frontend/stablehlo/ScalarRegion.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tercet::frontend::stablehlo {
namespace {

/// `count` inputs of one shape, a first value for each, and the region.
class Reducer {
public:
  explicit Reducer(Instruction &op)
      : op(op),
        inputs(ArrayRef(op.operands).take_front(op.op->getNumResults())),
        region(op, 0, getTypes(inputs, 2), getTypes(inputs)) {
    for (auto [input, first] :
         llvm::zip(inputs, ArrayRef(op.operands).drop_front(inputs.size())))
      if (op.requireShape(input, inputs[0].shape, "an operand") &&
          op.expect(first.type == input.type && first.getRank() == 0,
                    "a scalar of each operand's type"))
        if (std::optional<Scalar> start =
                op.builder.readScalar(first, "the first value"))
          starts.push_back(*start);
  }

  /// One that back ends know, and may apply in any order.
  std::optional<Combiner> getCombiner() const {
    std::optional<Combiner> combiner = region.getCombiner();
    Attribute identity;
    if (combiner)
      matchPattern(
          getIdentity(op.builder, *combiner, inputs[0].type).getValue(),
          m_Constant(&identity));
    return identity && identity == op[1].getSplat() ? combiner : std::nullopt;
  }

  LogicalResult yield(ArrayRef<Expr> extents, ArrayRef<unsigned> kept,
                      ArrayRef<Access> accesses) const {
    if (std::optional<Combiner> combiner = getCombiner()) {
      Type type = inputs[0].type;
      return op.yield(convert(op.builder,
                              reduce(op.builder, extents, kept, *combiner,
                                     getWideType(type), accesses, firstInput),
                              type));
    }
    op.results =
        accumulate(op.builder, extents, kept, starts, accesses, [&](Body &in) {
          Scalars arguments(in.getInputs().take_back(inputs.size()));
          llvm::append_range(arguments,
                             in.getInputs().take_front(inputs.size()));
          return region(in.ir, arguments);
        });
    return success();
  }

  Instruction &op;
  ArrayRef<Tensor> inputs;
  ScalarRegion region;
  Scalars starts;
};

bool hasOperands(Instruction &op, unsigned more) {
  return op.expect(op.op->getNumResults() > 0 &&
                       op.operands.size() == 2 * op.op->getNumResults() + more,
                   "an operand and a first value for each result");
}

LogicalResult lowerReduce(Instruction &op) {
  if (!hasOperands(op, 0))
    return failure();
  Reducer reducer(op);
  Loops kept = listOthers(op[0].getRank(),
                          op.getDimensions("dimensions", op[0].getRank()));
  if (!op.isSound())
    return failure();
  return reducer.yield(op[0].shape, kept,
                       llvm::map_to_vector(reducer.inputs, [](const Tensor &x) {
                         return access(x);
                       }));
}

struct Windows {
  Windows(Instruction &op, unsigned rank)
      : sizes(toExprs(op.getIntegers("window_dimensions", rank, 1, 1))),
        strides(op.getIntegers("window_strides", rank, 1, 1)),
        dilations(op.getIntegers("window_dilations", rank, 1, 1)),
        padding(Padding::read(op, "base_dilations", rank)) {}

  /// The five lists are the operands from `first` on.
  void readOperands(Instruction &op, unsigned first) {
    auto readKnown = [&](unsigned operand) {
      return llvm::map_to_vector(
          op.readIntegers(operand, sizes.size()), [&](const Expr &entry) {
            int64_t known = entry.getInt64().value_or(0);
            return op.expect(
                       known > 0 && known <= INT32_MAX,
                       "strides and dilations that are known when compiling")
                       ? known
                       : 1;
          });
    };
    sizes = op.readSizes(first, sizes.size());
    strides = readKnown(first + 1);
    for (auto [between, dilation] :
         llvm::zip_equal(padding.interior, readKnown(first + 2)))
      between = dilation - 1;
    dilations = readKnown(first + 3);
    padding.setEnds(op.readIntegers(first + 4, 2 * sizes.size()));
  }

  /// The loops are the result's dimensions, and then the taps of those that
  /// have several. Gives the indices into the padded input.
  Indices layOut(Builder &builder, ArrayRef<Expr> shape, Exprs &extents) const {
    for (auto [axis, size] : llvm::enumerate(shape))
      extents.push_back(builder.sizes.settle(
          countWindows(padding.getSize(axis, size), sizes[axis], strides[axis],
                       dilations[axis])));
    Indices indices;
    for (auto [axis, size] : llvm::enumerate(sizes)) {
      indices.push_back(builder.ir.getAffineDimExpr(axis) * strides[axis]);
      if (size == 1)
        continue;
      indices.back() =
          indices.back() +
          builder.ir.getAffineDimExpr(extents.size()) * dilations[axis];
      extents.push_back(size);
    }
    return indices;
  }

  /// JAX writes a running total as windows of the whole length. Gives its
  /// steps.
  std::optional<Exprs> findRunningTotal(const Sizes &facts,
                                        ArrayRef<Expr> shape) const {
    Exprs steps;
    for (auto [axis, length] : llvm::enumerate(shape)) {
      auto is = [&](const Expr &size, const Expr &low, const Expr &high) {
        return facts.proves(both(equal(sizes[axis], size),
                                 both(equal(padding.low[axis], low),
                                      equal(padding.high[axis], high))));
      };
      steps.push_back(is(1, 0, 0) ? 0 : is(length, length - 1, 0) ? 1 : -1);
      if (strides[axis] != 1 || dilations[axis] != 1 ||
          padding.interior[axis] != 0 ||
          (steps.back() == -1 && !is(length, 0, length - 1)))
        return std::nullopt;
    }
    return llvm::count(steps, 0) + 1 == std::ssize(steps) ? std::optional(steps)
                                                          : std::nullopt;
  }

  Exprs sizes;
  Integers strides, dilations;
  Padding padding;
};

LogicalResult lowerReduceWindow(bool isDynamic, Instruction &op) {
  if (!hasOperands(op, isDynamic ? 5 : 0))
    return failure();
  Reducer reducer(op);
  Windows windows(op, op[0].getRank());
  if (isDynamic)
    windows.readOperands(op, 2 * reducer.inputs.size());
  if (!op.isSound())
    return failure();
  if (std::optional<Combiner> combiner = reducer.getCombiner())
    if (std::optional<Exprs> steps =
            windows.findRunningTotal(op.builder.sizes, op[0].shape))
      return op.yield(
          computeRunningTotals(op.builder, op[0], *steps, *combiner));
  Exprs extents;
  Indices indices = windows.layOut(op.builder, op[0].shape, extents);
  SmallVector<Access> accesses;
  for (auto [input, start] : llvm::zip_equal(reducer.inputs, reducer.starts))
    accesses.push_back(
        {windows.padding.apply(op.builder, input, start), indices});
  return reducer.yield(extents, loopRange(0, op[0].getRank()), accesses);
}

/// Each window picks the position of one element, to which its source then
/// goes.
LogicalResult lowerSelectAndScatter(Instruction &op) {
  Builder &builder = op.builder;
  const Tensor &x = op[0], &source = op[1];
  Type i64 = builder.ir.getI64Type();
  Windows windows(op, x.getRank());
  ScalarRegion keeps(op, 0, {x.type, x.type}, builder.ir.getI1Type()),
      merge(op, 1, {x.type, x.type}, x.type);
  Exprs extents;
  Indices indices = windows.layOut(builder, x.shape, extents);
  if (!op.expect(source.type == x.type && op[2].type == x.type,
                 "operands of one element type") ||
      !op.requireShape(source, ArrayRef(extents).take_front(x.getRank()),
                       "the source"))
    return failure();
  FailureOr<Scalar> start = builder.readScalar(op[2], "the first value");
  if (failed(start))
    return failure();

  Expr size = symbolic::product(x.shape),
       count = symbolic::product(source.shape);
  Scalar nowhere = builder.materializeScalar(size, i64);
  Tensor positions = reshape(
      builder,
      generate(builder, size, i64, {}, [](Body &in) { return in.index(0); }),
      x.shape);
  Tensors picks = accumulate(
      builder, extents, loopRange(0, x.getRank()), {*start, nowhere},
      {{windows.padding.apply(builder, x, *start), indices},
       {windows.padding.apply(builder, positions, nowhere), indices}},
      [&](Body &in) {
        const Scalar &value = in[0], &position = in[1],
                     &best = in.getInputs().end()[-2],
                     &place = in.getInputs().back();
        Scalar stays =
            position.equals(nowhere) |
            (~place.equals(nowhere) & keeps(in.ir, {best, value})[0]);
        return Scalars{stays.select(best, value),
                       stays.select(place, position)};
      });
  Scatter scatter{builder.createFilled(size, *start),
                  reshape(builder, picks[1], {count, 1}),
                  reshape(builder, source, count),
                  {0},
                  {0},
                  {-1}};
  scatter.dropsOutOfRange = true;
  return op.yield(
      reshape(builder,
              scatter.build(builder,
                            [&](ImplicitLocOpBuilder &ir, const Scalar &old,
                                const Scalar &update) {
                              return merge(ir, {old, update})[0];
                            }),
              x.shape));
}

} // namespace

void addReductions(LoweringTable &table) {
  constexpr int kAny = Lowering::kAny;
  table["@stablehlo.dynamic_reduce_window"] = {
      std::bind_front(lowerReduceWindow, true), kAny, kAny, /*firstSize=*/2};
  table["reduce"] = {lowerReduce, kAny, kAny};
  table["reduce_window"] = {std::bind_front(lowerReduceWindow, false), kAny,
                            kAny};
  table["select_and_scatter"] = {lowerSelectAndScatter, 3};
}

} // namespace tercet::frontend::stablehlo
