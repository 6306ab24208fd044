#include "compiler/graph/Passes.h"
#include "compiler/graph/Recipe.h"
#include "compiler/graph/Views.h"
#include "compiler/ir/Constants.h"
#include "compiler/ir/Generics.h"
#include "compiler/ir/Ops.h"
#include "compiler/ir/Placement.h"
#include "compiler/ir/Program.h"
#include "runtime/tensor/ElementType.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using linalg::GenericOp;

namespace tercet {
#define GEN_PASS_DEF_OUTLINEINITIALIZERS
#include "compiler/graph/Passes.h.inc"

namespace {

/// A tensor that takes a reduction to make may be this large, however small its
/// sources are, as the product of two thin matrices is.
constexpr int64_t kMostGrownBytes = 256 << 20;
/// An intermediate may be this many times its sources: 4 bits decoded to 32.
constexpr int64_t kMostWidening = 8;
/// Of a tensor that is made from no weight at all.
constexpr int64_t kMostTableBytes = 16 << 20;
/// Compiling should end, even for a program whose calls would not.
constexpr double kMostPoints = 0x1p42;

SetVector<Value> getUsedValues(Operation *op) {
  SetVector<Value> used(op->operand_begin(), op->operand_end());
  getUsedValuesDefinedAbove(op->getRegions(), used);
  return used;
}

int64_t countBytes(Value value) {
  auto type = dyn_cast<ShapedType>(value.getType());
  return type ? countStaticBytes(type.getShape(), type.getElementType())
                    .value_or(INT64_MAX)
              : 0;
}

/// Whether the runtime can take it as an input or give it as an output.
bool canPass(Value tensor) {
  Type element = getElementTypeOrSelf(tensor);
  return element.isInteger(1) ||
         findElementType(llvm::formatv("{0}", element).str());
}

/// Whether `op` would be sure to succeed, and soon, on constant operands.
bool canRunEarly(Operation *op) {
  if (!(isView(op) ||
        isa<GenericOp, tensor::EmptyOp, tensor::InsertSliceOp>(op)) ||
      holdsCheck(op) || llvm::any_of(op->getResultTypes(), [](Type type) {
        return !cast<ShapedType>(type).hasStaticShape();
      }))
    return false;
  auto generic = dyn_cast<GenericOp>(op);
  if (!generic)
    return true;
  double points = 1;
  for (int64_t size : generic.getStaticLoopRanges())
    points *= static_cast<double>(size);
  return points <= kMostPoints && !op->walk([](LoopLikeOpInterface) {
                                       return WalkResult::interrupt();
                                     }).wasInterrupted();
}

/// Whether it does more than a lazy view can.
bool doesWork(Operation *op) {
  auto generic = dyn_cast<GenericOp>(op);
  if (!generic)
    return isa<tensor::InsertSliceOp>(op);
  if (isCopy(generic) || getFillValue(op->getResult(0)))
    return false;
  if (generic.getNumDpsInputs() != 0 || generic.getNumResults() != 1 ||
      !isElementwise(generic))
    return true;
  SmallVector<AffineExpr> indices(
      generic.getIndexingMapsArray().back().getResults());
  return !traceSlice(generic, indices);
}

/// Whether it makes a table of sines, such as a Fourier transform's.
bool tabulates(Operation *op) {
  return op
      ->walk([](Operation *step) {
        return isa<math::CosOp, math::SinOp>(step) ? WalkResult::interrupt()
                                                   : WalkResult::advance();
      })
      .wasInterrupted();
}

/// All that a tensor is made from.
struct Slice {
  explicit Slice(Value result) : result(result) { add(result); }

  bool isWorthRunningOnce() const {
    int64_t sourceBytes = 0, largest = 0, mostElements = 0;
    for (Value weight : weights) {
      sourceBytes += countBytes(weight);
      mostElements = std::max(
          mostElements, cast<ShapedType>(weight.getType()).getNumElements());
    }
    bool reduces = false;
    for (Operation *op : ops) {
      reduces |=
          isa<GenericOp>(op) && cast<GenericOp>(op).getNumReductionLoops() > 0;
      for (Value value : op->getResults())
        largest = std::max(largest, countBytes(value));
    }
    if (countBytes(result) == 0 || llvm::none_of(ops, doesWork) ||
        !canPass(result) || !llvm::all_of(weights, canPass) ||
        largest > std::max(kMostGrownBytes, kMostWidening * sourceBytes))
      return false;
    if (weights.empty())
      return llvm::any_of(ops, tabulates) &&
             countBytes(result) <= kMostTableBytes;
    if (reduces)
      return countBytes(result) <= std::max(kMostGrownBytes, sourceBytes);
    // Small work that folding has left costs next to nothing in a call.
    return mostElements > kMostSmallElements.get(result.getContext()) &&
           countBytes(result) <= sourceBytes;
  }

  Value result;
  /// The tensors that it takes as arguments.
  SetVector<Value> weights;
  /// Each comes after those that it uses.
  SetVector<Operation *> ops;

private:
  void add(Value value) {
    Operation *op = value.getDefiningOp();
    ElementsAttr constant;
    if (isa<func::CallOp>(op) || (matchPattern(value, m_Constant(&constant)) &&
                                  !isa<SplatElementsAttr>(constant))) {
      weights.insert(value);
    } else if (!ops.contains(op)) {
      for (Value used : getUsedValues(op))
        add(used);
      ops.insert(op);
    }
  }
};

class Outlining {
public:
  explicit Outlining(ModuleOp module) : module(module) {}

  void run(func::FuncOp entry) {
    SmallVector<Operation *> others;
    entry.getBody().walk<WalkOrder::PreOrder>([&](Operation *op) {
      auto isKnown = [&](Value value) {
        ElementsAttr constant;
        if (matchPattern(value, m_Constant(&constant)))
          return hasContents(constant);
        return matchPattern(value, m_Constant()) ||
               derived.contains(value.getDefiningOp());
      };
      if (canRunEarly(op) && llvm::all_of(getUsedValues(op), isKnown)) {
        derived.insert(op);
        return WalkResult::skip();
      }
      others.push_back(op);
      return WalkResult::advance();
    });
    for (Operation *op : others)
      for (OpOperand &operand : op->getOpOperands())
        consider(operand.get());
  }

private:
  /// Outlines `value`, or else as much as is worth it of what that is made
  /// from.
  void consider(Value value) {
    Operation *op = value.getDefiningOp();
    if (!derived.contains(op) || !considered.insert(value).second)
      return;
    if (!isView(op))
      if (Slice slice(value); slice.isWorthRunningOnce()) {
        OpBuilder b(op);
        value.replaceAllUsesWith(
            b.create<func::CallOp>(op->getLoc(), intern(slice),
                                   slice.weights.getArrayRef())
                .getResult(0));
        return;
      }
    for (Value used : getUsedValues(op))
      consider(used);
  }

  func::FuncOp intern(const Slice &slice) {
    OpBuilder b(module.getContext());
    Location nowhere = b.getUnknownLoc();
    auto function = func::FuncOp::create(
        nowhere, "initializer",
        b.getFunctionType(ValueRange(slice.weights.getArrayRef()).getTypes(),
                          slice.result.getType()));
    function.setPrivate();
    b.setInsertionPointToStart(function.addEntryBlock());
    IRMapping mapping;
    mapping.map(slice.weights, function.getArguments());
    for (Operation *op : slice.ops)
      b.clone(*op, mapping);
    b.create<func::ReturnOp>(nowhere, mapping.lookup(slice.result));
    // It runs where the compiler does, wherever the model placed its ops.
    function.walk([&](Operation *op) {
      op->setLoc(nowhere);
      op->removeAttr(kDeviceAttr);
      ShardGrid::remove(op);
    });

    auto [entry, isNew] =
        functions.try_emplace(printForComparison(function), function);
    if (!isNew) {
      function.erase();
      return entry->second;
    }
    function.setName("initializer" + std::to_string(functions.size() - 1));
    module.push_back(function);
    return function;
  }

  ModuleOp module;
  /// The ops that depend on constants alone.
  DenseSet<Operation *> derived;
  DenseSet<Value> considered;
  llvm::StringMap<func::FuncOp> functions;
};

struct OutlineInitializers
    : impl::OutlineInitializersBase<OutlineInitializers> {
  void runOnOperation() override {
    // Such a check may be all that keeps an op from reading outside a weight.
    WalkResult checks = getOperation().walk([](RequireOp op) {
      return matchPattern(op.getCondition(), m_Zero()) ? WalkResult::interrupt()
                                                       : WalkResult::advance();
    });
    if (!checks.wasInterrupted())
      Outlining(getOperation())
          .run(getOperation().lookupSymbol<func::FuncOp>(kEntryName));
  }
};

} // namespace
} // namespace tercet
