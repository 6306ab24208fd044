// Every structured op runs as its body at each point, in row-major order. A
// lazy one runs only the points that belong to an element, when that is read.

#include "reference/interpreter/Contraction.h"
#include "reference/interpreter/Interpreter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace tercet::reference {
namespace {

Value getYielded(linalg::LinalgOp op, OpOperand &output) {
  return op.getBlock()->back().getOperand(output.getOperandNumber() -
                                          op.getNumDpsInputs());
}

/// The float addition or multiplication that is all that happens to an output
/// from one point to the next, if there is one. Devices may reorder its terms.
Operation *findCombiner(linalg::LinalgOp op, OpOperand &output) {
  if (op.getNumReductionLoops() == 0)
    return nullptr;
  Value old = op.getBlock()->getArgument(output.getOperandNumber());
  Value next = getYielded(op, output);
  if (!old.hasOneUse() || !next.hasOneUse() ||
      *old.user_begin() != next.getDefiningOp())
    return nullptr;
  return isa<arith::AddFOp, arith::MulFOp>(next.getDefiningOp())
             ? next.getDefiningOp()
             : nullptr;
}

/// All that `value` is computed from, by no op that sums.
SetVector<Value> listSources(Value value) {
  SetVector<Value> sources;
  sources.insert(value);
  for (size_t next = 0; next < sources.size(); ++next) {
    Value source = sources[next];
    Operation *op = source.getDefiningOp();
    auto loops = dyn_cast<linalg::LinalgOp>(
        op ? op : source.getParentBlock()->getParentOp());
    if (loops && !op)
      sources.insert(
          loops->getOperand(cast<BlockArgument>(source).getArgNumber()));
    else if (op && !loops)
      sources.insert_range(op->getOperands());
    else if (loops && loops.getNumReductionLoops() == 0)
      sources.insert_range(loops.getBlock()->back().getOperands());
  }
  return sources;
}

bool derivesFromFp8(Value value) {
  return llvm::any_of(listSources(value), [](Value source) {
    return isa<Float8E4M3FNType, Float8E5M2Type>(getElementTypeOrSelf(source));
  });
}

/// The type that `factor` was rounded to, if that has 16 bits and it comes from
/// an exponential and a sum of those, as a softmax's shares do.
const FloatFormat *findShareFormat(Value factor) {
  auto isPower = [](Value source) {
    return source.getDefiningOp<math::ExpOp>() != nullptr;
  };
  auto isSumOfPowers = [&](Value source) {
    auto op = source.getDefiningOp<linalg::LinalgOp>();
    return op && op.getNumReductionLoops() > 0 &&
           llvm::any_of(listSources(op.getBlock()->back().getOperand(0)),
                        isPower);
  };
  SetVector<Value> sources = listSources(factor);
  const Value *rounded = llvm::find_if(sources, [](Value source) {
    return source.getType().isF16() || source.getType().isBF16();
  });
  return rounded != sources.end() &&
                 llvm::any_of(listSources(*rounded), isPower) &&
                 llvm::any_of(listSources(*rounded), isSumOfPowers)
             ? getScalarType(*rounded).format
             : nullptr;
}

struct Output {
  Operation *combiner;
  /// The combiner's other operand, or else what the body yields.
  Value term;
  /// What tensor cores may do to the sums, if they are those of a matmul.
  int factorBits = 0;
  bool allowsFp8Sums = false;
  /// Of each factor that attention may round before it normalises it.
  std::array<const FloatFormat *, 2> shareFormats = {};

  Array array;
  /// One of these has an entry for each element, if there is a combiner.
  std::vector<Sum> sums;
  std::vector<Product> products;

  void start() {
    if (!combiner)
      return;
    auto begin = [&](auto &totals) {
      requireMemory(array.getCount(), sizeof(totals[0]));
      totals.resize(array.getCount());
      for (int64_t offset = 0; offset < array.getCount(); ++offset)
        totals[offset].add(array.get(offset));
    };
    isa<arith::AddFOp>(combiner) ? begin(sums) : begin(products);
  }

  bool hasShares() const { return shareFormats[0] || shareFormats[1]; }

  template <typename Factors>
  void allowForFactors(Sum &sum, const Factors &factors) const {
    if (factorBits != 0)
      sum.allowCut(*factors[0], *factors[1], factorBits);
    for (int side : {0, 1})
      if (shareFormats[side])
        sum.allowOtherRounding(*factors[side], *factors[1 - side],
                               *shareFormats[side]);
  }

  void update(int64_t offset, const Scalar &value) {
    if (!combiner)
      array.set(offset, value);
    else if (products.empty())
      sums[offset].add(value);
    else
      products[offset].add(value);
  }

  Scalar finish(Sum sum, ScalarType type, Latitude &latitude) const {
    if (allowsFp8Sums)
      sum.allowFp8Sums();
    Scalar total = sum.finish(*type.format);
    // A matmul's tiles are padded with +0, so a sum of -0 alone may be +0.
    if (total.isExact() && total.real == 0 && std::signbit(total.real) &&
        term.getDefiningOp<arith::MulFOp>())
      total.state = State::Bounded;
    latitude.apply(type, total);
    return total;
  }

  Scalar finish(const Product &product, ScalarType type,
                Latitude &latitude) const {
    Scalar total = product.finish(*type.format);
    latitude.apply(type, total);
    return total;
  }

  void finish(Latitude &latitude) {
    auto end = [&](const auto &totals) {
      for (int64_t offset = 0; offset < std::ssize(totals); ++offset)
        array.set(offset, finish(totals[offset], array.getType(), latitude));
    };
    end(sums);
    end(products);
  }
};

/// An operand's element, on its way to an argument of the body.
struct Read {
  const Array *array;
  const Indexing *indexing;
  /// Null if only the index matters.
  Scalar *to;
};

/// Runs an op's body at one point after another.
struct Sweep {
  void visit(Shape point) const {
    for (const Read &read : reads)
      if (int64_t offset = read.indexing->getOffset(point); read.to)
        *read.to = read.array->get(offset);
    *current = point;
    (*body)();
  }

  std::vector<Read> reads;
  const Step *body;
  Shape *current;
  /// These are by output. `olds` are the body's arguments, and null unless it
  /// reads them. `cutFactors` is empty where factors stay as they are.
  std::vector<Scalar *> olds;
  std::vector<const Scalar *> terms;
  std::vector<std::vector<Scalar *>> cutFactors;
};

/// Computes single elements of an op whose outputs are all indexed by the same
/// loops, each loop once.
struct Elements {
  /// The loops that the outputs do not have.
  static std::optional<Sizes> findInnerLoops(linalg::LinalgOp op,
                                             const Sizes &loops) {
    std::optional<Sizes> inner;
    for (OpOperand &output : op.getDpsInitsMutable()) {
      AffineMap map = op.getMatchingIndexingMap(&output);
      if (!map.isProjectedPermutation())
        return std::nullopt;
      Sizes own;
      for (int64_t loop = 0; loop < std::ssize(loops); ++loop)
        if (!map.isFunctionOfDim(loop))
          own.push_back(loop);
      if (inner && own != *inner)
        return std::nullopt;
      inner = own;
    }
    return inner;
  }

  /// `map` is that of the output.
  Scalar compute(size_t result, AffineMap map, Shape index) const {
    SmallVector<int64_t, 8> point(loops.size());
    for (size_t d = 0; d < index.size(); ++d)
      point[map.getDimPosition(d)] = index[d];
    const Output &output = outputs[result];
    SmallVector<Scalar, 2> values(outputs.size());
    for (size_t i = 0; i < outputs.size(); ++i)
      if (sweep.olds[i] || outputs[i].combiner)
        values[i] = outputs[i].array.get(
            indexings[indexings.size() - outputs.size() + i].getOffset(point));
    Sum sum;
    Product product;
    bool isSum = isa_and_present<arith::AddFOp>(output.combiner);
    if (output.combiner)
      isSum ? sum.add(values[result]) : product.add(values[result]);

    do {
      in.laziness->spend(1);
      for (size_t i = 0; i < outputs.size(); ++i)
        if (sweep.olds[i])
          *sweep.olds[i] = values[i];
      sweep.visit(point);
      for (size_t i = 0; i < outputs.size(); ++i)
        values[i] = *sweep.terms[i];
      if (output.combiner)
        isSum ? sum.add(values[result]) : product.add(values[result]);
      if (const auto &factors = sweep.cutFactors[result]; !factors.empty())
        output.allowForFactors(sum, factors);
    } while (advance(point));

    ScalarType type = output.array.getType();
    return !output.combiner ? store(values[result], type)
           : isSum          ? output.finish(sum, type, in.latitude)
                            : output.finish(product, type, in.latitude);
  }

  bool advance(MutableArrayRef<int64_t> point) const {
    for (int64_t loop : llvm::reverse(innerLoops)) {
      if (++point[loop] < loops[loop])
        return true;
      point[loop] = 0;
    }
    return false;
  }

  /// An array keeps a float's bounds as they are, but only the bits of its
  /// value.
  static Scalar store(Scalar value, ScalarType type) {
    if (type.format && value.state == State::Bounded)
      value.real = type.format->decode(value.getBits(type));
    return value;
  }

  Interpreter &in;
  Sizes loops;
  Sizes innerLoops;
  std::vector<Indexing> indexings;
  /// With their initial values.
  std::vector<Output> outputs;
  Sweep sweep;
};

class StructuredOp {
public:
  StructuredOp(Interpreter &in, linalg::LinalgOp op) : in(in), op(op) {
    SmallVector<Operation *> combiners;
    for (OpOperand &output : op.getDpsInitsMutable()) {
      Operation *combiner = findCombiner(op, output);
      Value term = getYielded(op, output);
      if (combiner)
        term = combiner->getOperand(
            combiner->getOperand(0) ==
                    op.getBlock()->getArgument(output.getOperandNumber())
                ? 1
                : 0);
      blanks.push_back({combiner, term});
      if (auto product = term.getDefiningOp<arith::MulFOp>();
          product && isa_and_present<arith::AddFOp>(combiner) &&
          term.getType().isF32()) {
        blanks.back().factorBits = in.factorBits;
        blanks.back().allowsFp8Sums =
            in.allowsFp8Sums &&
            llvm::all_of(product->getOperands(), derivesFromFp8);
        if (in.allowsFlashRounding)
          blanks.back().shareFormats = {findShareFormat(product.getLhs()),
                                        findShareFormat(product.getRhs())};
      }
      combiners.push_back(combiner);
    }
    body = in.decode(*op.getBlock(), combiners);
  }

  void operator()() {
    Sizes loops = getLoops();
    std::vector<Indexing> indexings;
    for (OpOperand &operand : op->getOpOperands())
      indexings.emplace_back(op.getMatchingIndexingMap(&operand),
                             in.getArray(operand.get()).getShape(), loops,
                             operand.getOperandNumber());
    std::vector<Output> outputs = blanks;
    for (auto [output, operand] : llvm::zip(outputs, op.getDpsInitsMutable()))
      output.array = in.take(operand);

    if (!llvm::is_contained(loops, 0)) {
      if (in.isLazy(op->getBlock()))
        if (std::optional<Sizes> inner = Elements::findInnerLoops(op, loops))
          return defer({in, loops, *inner, indexings, outputs});
      if (in.laziness)
        in.laziness->spend(Array({}, loops).getCount());
      for (Output &output : outputs)
        output.start();
      if (!contract(loops, indexings, outputs))
        runBody(loops, indexings, outputs);
      for (Output &output : outputs)
        output.finish(in.latitude);
    }
    for (auto [result, output] : llvm::zip(op->getResults(), outputs))
      in.define(result, std::move(output.array));
  }

private:
  /// Each is the size of a dimension that it indexes, and of a static one if
  /// any.
  Sizes getLoops() {
    Sizes loops(op.getNumLoops(), -1);
    for (bool isDynamic : {false, true})
      for (OpOperand &operand : op->getOpOperands())
        for (auto [d, expr] :
             llvm::enumerate(op.getMatchingIndexingMap(&operand).getResults()))
          if (auto loop = dyn_cast<AffineDimExpr>(expr);
              loop && loops[loop.getPosition()] < 0 &&
              ShapedType::isDynamic(op.getShape(&operand)[d]) == isDynamic)
            loops[loop.getPosition()] =
                in.getArray(operand.get()).getShape()[d];
    return loops;
  }

  Sweep prepare(const std::vector<Indexing> &indexings) {
    Sweep sweep{.body = &body, .current = &in.getPoint(op)};
    size_t inputCount = op.getNumDpsInputs();
    for (auto [position, operand] : llvm::enumerate(op->getOperands())) {
      // The body of `linalg.map` has no argument for its output.
      Value argument = position < op.getBlock()->getNumArguments()
                           ? op.getBlock()->getArgument(position)
                           : nullptr;
      Scalar *to =
          argument && !argument.use_empty() ? &in.getScalar(argument) : nullptr;
      if (position >= inputCount)
        sweep.olds.push_back(blanks[position - inputCount].combiner ? nullptr
                                                                    : to);
      else if (isa<TensorType>(operand.getType()))
        sweep.reads.push_back(
            {&in.getArray(operand), &indexings[position], to});
      else if (to)
        *to = in.getScalar(operand);
    }
    for (const Output &output : blanks) {
      sweep.terms.push_back(&in.getScalar(output.term));
      sweep.cutFactors.push_back(in.getScalars(
          output.factorBits != 0 || output.hasShares()
              ? ValueRange(output.term.getDefiningOp()->getOperands())
              : ValueRange()));
    }
    return sweep;
  }

  void defer(Elements prepared) {
    auto elements = std::make_shared<Elements>(std::move(prepared));
    elements->sweep = prepare(elements->indexings);
    for (OpResult result : op->getResults()) {
      size_t number = result.getResultNumber();
      in.defineElements(
          result, elements->outputs[number].array.getShape(),
          [elements, number, map = op.getIndexingMapMatchingResult(result)](
              Shape index) { return elements->compute(number, map, index); });
    }
  }

  void runBody(const Sizes &loops, const std::vector<Indexing> &indexings,
               std::vector<Output> &outputs) {
    Sweep sweep = prepare(indexings);
    size_t inputCount = op.getNumDpsInputs();
    for (size_t i = 0; i < outputs.size(); ++i)
      if (sweep.olds[i])
        sweep.reads.push_back(
            {&outputs[i].array, &indexings[inputCount + i], sweep.olds[i]});
    forEachIndex(loops, [&](Shape point) {
      sweep.visit(point);
      for (size_t i = 0; i < outputs.size(); ++i) {
        int64_t offset = indexings[inputCount + i].getOffset(point);
        outputs[i].update(offset, *sweep.terms[i]);
        if (const auto &factors = sweep.cutFactors[i]; !factors.empty())
          outputs[i].allowForFactors(outputs[i].sums[offset], factors);
      }
    });
  }

  /// Takes a body that only extends two inputs and sums their products.
  bool contract(const Sizes &loops, const std::vector<Indexing> &indexings,
                std::vector<Output> &outputs) {
    if (outputs.size() != 1 || outputs[0].sums.empty() ||
        outputs[0].hasShares() ||
        !llvm::all_of(indexings, std::mem_fn(&Indexing::isLinear)) ||
        !llvm::all_of(
            op.getBlock()->without_terminator(),
            llvm::IsaPred<arith::ExtFOp, arith::MulFOp, arith::AddFOp>))
      return false;
    auto product = outputs[0].term.getDefiningOp<arith::MulFOp>();
    if (!product)
      return false;
    SmallVector<Factor> factors;
    for (Value factor : product->getOperands()) {
      if (auto extension = factor.getDefiningOp<arith::ExtFOp>();
          extension && getScalarType(factor).width >= 32)
        factor = extension.getIn();
      auto argument = dyn_cast<BlockArgument>(factor);
      if (!argument || argument.getOwner() != op.getBlock() ||
          !isa<TensorType>(op->getOperand(argument.getArgNumber()).getType()))
        return false;
      factors.push_back({&in.getArray(op->getOperand(argument.getArgNumber())),
                         &indexings[argument.getArgNumber()]});
    }
    return addProducts(loops, factors[0], factors[1], indexings.back(),
                       outputs[0].sums, outputs[0].factorBits);
  }

  Interpreter &in;
  linalg::LinalgOp op;
  /// The outputs before they have arrays.
  std::vector<Output> blanks;
  Step body;
};

} // namespace

Step decodeLinalgOp(Interpreter &in, Operation *op) {
  if (auto structured = dyn_cast<linalg::LinalgOp>(op))
    return StructuredOp(in, structured);
  if (auto index = dyn_cast<linalg::IndexOp>(op))
    return
        [&point = in.getPoint(op->getParentOp()), &result = in.getScalar(index),
         loop = index.getDim()] { result = Scalar::ofInteger(point[loop]); };
  return {};
}

} // namespace tercet::reference
