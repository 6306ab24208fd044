// Every structured op runs as its body at each point, in row-major order.

#include "reference/interpreter/Contraction.h"
#include "reference/interpreter/Interpreter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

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

/// Whether `value` is computed from fp8, by no op that sums.
bool derivesFromFp8(Value value) {
  SetVector<Value> sources;
  sources.insert(value);
  for (size_t next = 0; next < sources.size(); ++next) {
    Value source = sources[next];
    if (isa<Float8E4M3FNType, Float8E5M2Type>(getElementTypeOrSelf(source)))
      return true;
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
  return false;
}

struct Output {
  Operation *combiner;
  /// The combiner's other operand, or else what the body yields.
  Value term;
  /// What tensor cores may do to the sums, if they are those of a matmul.
  bool allowsTf32 = false;
  bool allowsFp8Sums = false;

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

  void update(int64_t offset, const Scalar &value) {
    if (!combiner)
      array.set(offset, value);
    else if (products.empty())
      sums[offset].add(value);
    else
      products[offset].add(value);
  }

  /// Its tiles are padded with +0, so a sum of -0 alone may be +0.
  bool isMatmul() const {
    return !sums.empty() && term.getDefiningOp<arith::MulFOp>();
  }

  void finish(Latitude &latitude) {
    auto end = [&](const auto &totals) {
      for (int64_t offset = 0; offset < std::ssize(totals); ++offset) {
        Scalar total = totals[offset].finish(*array.getType().format);
        if (isMatmul() && total.isExact() && total.real == 0 &&
            std::signbit(total.real))
          total.state = State::Bounded;
        latitude.apply(array.getType(), total);
        array.set(offset, total);
      }
    };
    if (allowsFp8Sums)
      for (Sum &sum : sums)
        sum.allowFp8Sums();
    end(sums);
    end(products);
  }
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
        blanks.back().allowsTf32 = in.allowsTf32;
        blanks.back().allowsFp8Sums =
            in.allowsFp8Sums &&
            llvm::all_of(product->getOperands(), derivesFromFp8);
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

  void runBody(const Sizes &loops, const std::vector<Indexing> &indexings,
               std::vector<Output> &outputs) {
    struct Read {
      const Array *array;
      const Indexing *indexing;
      /// Null if only the index matters.
      Scalar *to;
    };
    std::vector<Read> reads;
    size_t inputCount = op.getNumDpsInputs();
    for (auto [position, operand] : llvm::enumerate(op->getOperands())) {
      // The body of `linalg.map` has no argument for its output.
      Value argument = position < op.getBlock()->getNumArguments()
                           ? op.getBlock()->getArgument(position)
                           : nullptr;
      Scalar *to =
          argument && !argument.use_empty() ? &in.getScalar(argument) : nullptr;
      if (position >= inputCount) {
        if (Output &output = outputs[position - inputCount];
            to && !output.combiner)
          reads.push_back({&output.array, &indexings[position], to});
      } else if (isa<TensorType>(operand.getType())) {
        reads.push_back({&in.getArray(operand), &indexings[position], to});
      } else if (to) {
        *to = in.getScalar(operand);
      }
    }
    std::vector<const Scalar *> terms;
    // Empty for an output whose factors stay as they are.
    std::vector<std::vector<Scalar *>> cutFactors;
    for (const Output &output : outputs) {
      terms.push_back(&in.getScalar(output.term));
      cutFactors.push_back(in.getScalars(
          output.allowsTf32
              ? ValueRange(output.term.getDefiningOp()->getOperands())
              : ValueRange()));
    }

    Shape &current = in.getPoint(op);
    forEachIndex(loops, [&](Shape point) {
      current = point;
      for (const Read &read : reads)
        if (int64_t offset = read.indexing->getOffset(point); read.to)
          *read.to = read.array->get(offset);
      body();
      for (size_t i = 0; i < outputs.size(); ++i) {
        int64_t offset = indexings[inputCount + i].getOffset(point);
        outputs[i].update(offset, *terms[i]);
        if (!cutFactors[i].empty())
          outputs[i].sums[offset].allowTf32(*cutFactors[i][0],
                                            *cutFactors[i][1]);
      }
    });
  }

  /// Takes a body that only extends two inputs and sums their products.
  bool contract(const Sizes &loops, const std::vector<Indexing> &indexings,
                std::vector<Output> &outputs) {
    if (outputs.size() != 1 || outputs[0].sums.empty() ||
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
                       outputs[0].sums, outputs[0].allowsTf32);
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
