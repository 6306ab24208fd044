#include "reference/layers/Kernels.h"

#include "compiler/ir/Program.h"
#include "compiler/ir/Sites.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;

namespace tercet::check {

using reference::Array;
using reference::Interpreter;
using reference::Latitude;
using reference::Refusal;
using reference::Sizes;
using reference::Step;

namespace {

/// The launches share this many steps of the reference, which take seconds.
constexpr int64_t kSteps = 40'000'000;
constexpr int64_t kMostStepsInLaunch = 2'000'000;
constexpr int64_t kMostElements = 1 << 16;

/// Thrown where the recording does not follow the program any further.
struct Departure {
  std::string detail;
};

Finding makeMismatch(std::string detail) {
  return {.verdict = Verdict::Mismatch, .detail = std::move(detail)};
}

class Replay {
public:
  Replay(const KernelCheck &check, const Recording &recording)
      : check(check), recording(recording), functions(check.program),
        taken(recording.launches.size()),
        steps(std::min(kMostStepsInLaunch,
                       kSteps / std::max<int64_t>(recording.launchCount, 1))) {
    host.decodeFirst = [this](Operation *op) -> Step {
      if (auto dispatch = dyn_cast<DispatchOp>(op))
        return [this, dispatch] { replay(dispatch); };
      if (auto constant = dyn_cast<arith::ConstantOp>(op);
          constant && isa<TensorType>(constant.getType()))
        return [this, constant] { defineConstant(constant); };
      return {};
    };
  }

  Finding run(std::span<Tensor *const> inputs) {
    Block &body = functions.lookup<func::FuncOp>(kEntryName).front();
    for (auto [argument, input] : llvm::zip(body.getArguments(), inputs))
      host.getArray(argument) = Array::borrow(*input);
    std::vector<Array> outputs = host.call(body);
    std::vector<Array> given = recording.call->getArrays();
    for (auto [position, output, actual] : llvm::enumerate(outputs, given))
      if (output.getShape() != actual.getShape() ||
          (!output.isUnspecified() &&
           !std::ranges::equal(output.getBytes(), actual.getBytes())))
        return makeMismatch(absl::StrCat("output ", position,
                                         " is not what its producer wrote"));
    for (auto [count, launches] : llvm::zip(taken, recording.launches))
      if (count != launches.size())
        return makeMismatch("it launched a kernel more often than it should");
    return {Verdict::Exact};
  }

  const Interpreter &getHost() const { return host; }

private:
  /// The bytes are made when they are first read, and go with the array.
  void defineConstant(arith::ConstantOp op) {
    auto elements = cast<ElementsAttr>(op.getValue());
    reference::ScalarType type = reference::getScalarType(op);
    Sizes shape = elements.getShapedType().getShape();
    host.define(
        op,
        Array::defer(type, shape,
                     [this, type, shape, elements, loaded = Array(),
                      bytes = std::shared_ptr<const std::span<const char>>()](
                         int64_t offset) mutable {
                       if (!bytes) {
                         bytes = check.readConstant(elements);
                         loaded = Array::borrow(type, shape, bytes->data());
                       }
                       return loaded.get(offset);
                     }));
  }

  void replay(DispatchOp op) {
    auto site =
        static_cast<size_t>(op->getAttrOfType<IntegerAttr>(kSiteAttr).getInt());
    Layer layer{op, site};
    for (Value tensor : op.getTensors())
      layer.tensors.push_back(host.getArray(tensor));
    for (Value scalar : op.getScalars())
      layer.scalars.push_back(host.getScalar(scalar));
    try {
      if (taken[site] == recording.launches[site].size())
        throw Departure{"was not launched"};
      const RecordedLaunch &launch = recording.launches[site][taken[site]++];
      layer.results = getResults(op, launch);
      compare(layer);
      if (std::string fault = findWrongOperand(layer, launch); !fault.empty())
        for (Comparison &comparison : layer.comparisons)
          comparison.finding = makeMismatch(fault);
    } catch (const Departure &departure) {
      layer.comparisons = {{makeMismatch(departure.detail)}};
      check.report(layer);
      throw;
    }
    check.report(layer);
    for (auto [result, array] : llvm::zip(op.getResults(), layer.results))
      host.define(result, array);
  }

  std::vector<Array> getResults(DispatchOp op, const RecordedLaunch &launch) {
    std::vector<Array> results;
    auto dynamicSize = op.getSizes().begin();
    for (auto [result, bytes] : llvm::zip(op.getResults(), launch.results)) {
      Sizes shape = cast<ShapedType>(result.getType()).getShape();
      for (int64_t &size : shape)
        if (ShapedType::isDynamic(size))
          size = host.getSize(*dynamicSize++);
      Array &array = results.emplace_back(
          Array::borrow(reference::getScalarType(result), shape, bytes.data()));
      if (array.getBytes().size() != bytes.size())
        throw Departure{absl::StrCat("was given ", bytes.size(),
                                     " bytes for a result of shape ",
                                     formatShape(shape))};
    }
    return results;
  }

  std::string findWrongOperand(Layer &layer,
                               const RecordedLaunch &launch) const {
    for (auto [position, tensor, array, hash] : llvm::enumerate(
             layer.dispatch.getTensors(), layer.tensors, launch.hashes)) {
      if (!isWeight(tensor)) {
        if (!array.isUnspecified() && hashBytes(array.getBytes()) != hash)
          return absl::StrCat("operand ", position,
                              " is not what its producer wrote");
      } else if (check.weights && !check.weights->contains(hash)) {
        return absl::StrCat("operand ", position, ", a weight of shape ",
                            formatShape(array.getShape()),
                            ", is not the model's");
      }
    }
    return "";
  }

  void compare(Layer &layer) {
    Interpreter in(Latitude::kBound);
    check.model.configure(in);
    in.laziness.emplace();
    Block &body =
        functions.lookup<func::FuncOp>(layer.dispatch.getKernel()).front();
    auto argument = body.args_begin();
    for (const Array &tensor : layer.tensors)
      in.getArray(*argument++) = tensor;
    for (const reference::Scalar &scalar : layer.scalars)
      in.getScalar(*argument++) = scalar;
    try {
      std::vector<Array> results = in.call(body);
      for (auto [expected, actual] : llvm::zip(results, layer.results)) {
        // A part of a tensor that is being filled is not specified yet.
        layer.comparisons.push_back(
            compareSample(in, expected, actual,
                          {.seed = layer.site,
                           .steps = steps / std::ssize(results),
                           .elements = kMostElements,
                           .skipsUnspecified = true}));
      }
    } catch (const Refusal &refusal) {
      layer.comparisons.assign(layer.results.size(),
                               {judgeRefusal(in, refusal)});
    }
  }

  const KernelCheck &check;
  const Recording &recording;
  SymbolTable functions;
  /// By site: how many of its launches have been replayed.
  std::vector<size_t> taken;
  int64_t steps;
  Interpreter host{Latitude::kBound};
};

} // namespace

Finding KernelCheck::run(const Recording &recording,
                         std::span<Tensor *const> inputs) const {
  Replay replay(*this, recording);
  try {
    return replay.run(inputs);
  } catch (const Departure &) {
    return makeMismatch("its launches are not those of the program");
  } catch (const Refusal &refusal) {
    return judgeRefusal(replay.getHost(), refusal);
  }
}

} // namespace tercet::check
