#include "compiler/devices/ChooseCuts.h"

#include "compiler/devices/GenericPiece.h"
#include "compiler/devices/ScatterPiece.h"
#include "compiler/graph/Views.h"
#include "compiler/ir/Combiners.h"
#include "compiler/ir/Generics.h"
#include "compiler/ir/Placement.h"
#include "compiler/ir/Sizes.h"

#include <numeric>

using namespace mlir;
using linalg::GenericOp;

namespace tercet {

/// What a piece's start must be a multiple of, if the op can be cut there.
static std::optional<int64_t> findGranule(Operation *op, unsigned position) {
  if (auto scatter = dyn_cast<ScatterOp>(op))
    return canCut(scatter, position) ? std::optional(1) : std::nullopt;
  auto generic = cast<GenericOp>(op);
  if (position >= generic.getNumLoops())
    return 1;
  if (!isRegular(generic) || (position >= generic.getNumParallelLoops() &&
                              findCombiners(generic).size() != 1))
    return std::nullopt;
  return findPeriod(generic, position);
}

static bool suits(Operation *op, const Cuts::Axis &axis) {
  std::optional<int64_t> granule = findGranule(op, axis.position);
  return granule && llvm::all_of(axis.ranges, [&](const Range &range) {
           return range.startsAtMultipleOf(*granule);
         });
}

bool CutChooser::isWeight(Value tensor) const {
  tensor = skipViews(tensor);
  return matchPattern(tensor, m_Constant()) || derivedWeights.contains(tensor);
}

Box CutChooser::getDomain(Operation *op) {
  if (auto scatter = dyn_cast<ScatterOp>(op))
    return getWholeBox(b, scatter.getDestination());
  auto generic = cast<GenericOp>(op);
  SmallVector<Index> sizes =
      getLoopSizes(generic, [&](Value tensor, int64_t dim) {
        return getSize(b, tensor, dim);
      });
  if (tensor::ExtractOp gather = findGather(generic))
    llvm::append_range(sizes, getSizes(b, gather.getTensor()));
  return getWholeBox(b, sizes);
}

SmallVector<Cuts, 0> CutChooser::findOperandCuts(Operation *op) {
  SmallVector<Cuts, 0> found;
  // `toPosition` turns a dimension of the tensor into a position of the op.
  auto carryOver =
      [&](Value tensor,
          function_ref<std::optional<unsigned>(unsigned)> toPosition) {
        const Layout *layout = pieces.find(tensor);
        if (!propagates || !layout || layout->cuts.axes.empty() ||
            pieces.isGathered(tensor))
          return;
        Cuts cuts = layout->cuts;
        llvm::SmallDenseSet<unsigned> taken;
        for (Cuts::Axis &axis : cuts.axes) {
          std::optional<unsigned> position = toPosition(axis.position);
          if (!position || !taken.insert(axis.position = *position).second ||
              !suits(op, axis))
            return;
        }
        found.push_back(std::move(cuts));
      };
  auto generic = dyn_cast<GenericOp>(op);
  if (!generic) {
    carryOver(cast<ScatterOp>(op).getDestination(),
              [](unsigned same) { return same; });
    return found;
  }
  // What the body reads comes first, since that may be a cache.
  generic.walk([&](tensor::ExtractOp read) {
    carryOver(read.getTensor(), [&](unsigned dimension) {
      std::optional<unsigned> loop = findLoop(read.getIndices()[dimension]);
      int64_t size = read.getTensor().getType().getDimSize(dimension);
      return loop && !ShapedType::isDynamic(size) &&
                     generic.getStaticLoopRanges()[*loop] == size
                 ? loop
                 : std::nullopt;
    });
  });
  for (OpOperand &operand : op->getOpOperands())
    carryOver(operand.get(), [&](unsigned dimension) {
      auto loop = dyn_cast<AffineDimExpr>(
          generic.getMatchingIndexingMap(&operand).getResult(dimension));
      return loop ? std::optional(loop.getPosition()) : std::nullopt;
    });
  return found;
}

Cuts CutChooser::followGrid(Operation *op, const Box &domain) {
  ShardGrid grid = ShardGrid::get(op).value_or(ShardGrid());
  SmallVector<Cuts, 0> given = findOperandCuts(op);
  Cuts cuts{.devices = grid.devices};
  // From the last, so that the devices that are left keep their order.
  size_t stride = 1;
  for (auto [along, parts] : llvm::reverse(grid.axes)) {
    size_t position = domain.size();
    if (auto loop = dyn_cast<AffineDimExpr>(along))
      position = loop.getPosition();
    else if (auto symbol = dyn_cast<AffineSymbolExpr>(along))
      position = cast<GenericOp>(op).getNumLoops() + symbol.getPosition();
    std::optional<int64_t> granule =
        position < domain.size() ? findGranule(op, position) : std::nullopt;
    if (!granule || isEmpty(domain)) {
      if (!granule && !isa<AffineConstantExpr>(along))
        emitWarning(op->getLoc())
            << "one of the dimensions that it is sharded along cannot be cut, "
               "and stays whole";
      SmallVector<int64_t> firsts;
      for (auto [cell, device] : llvm::enumerate(cuts.devices))
        if (cell / stride % parts == 0)
          firsts.push_back(device);
      cuts.devices = firsts;
      continue;
    }
    stride *= parts;
    Cuts::Axis axis{static_cast<unsigned>(position)};
    for (const Cuts &operand : given)
      for (const Cuts::Axis &other : operand.axes)
        if (other.position == position && std::ssize(other.ranges) == parts)
          axis = other;
    if (axis.ranges.empty())
      axis.ranges = Range::cut(domain[position].size, parts, *granule);
    cuts.axes.insert(cuts.axes.begin(), std::move(axis));
  }
  return cuts;
}

/// The loops that index a contraction's weight or a gather's.
SmallVector<unsigned> CutChooser::findWeightLoops(GenericOp op) {
  SetVector<unsigned> loops;
  if (std::optional<Contraction> contraction = matchContraction(op)) {
    for (const Contraction::Factor &factor : contraction->factors)
      for (unsigned loop = 0; loop < op.getNumLoops(); ++loop)
        if (isWeight(factor.operand->get()) &&
            factor.getIndexingMap().isFunctionOfDim(loop))
          loops.insert(loop);
    if (contraction->groups)
      loops.remove(contraction->groups->loop);
    return llvm::to_vector(loops);
  }
  if (op.getBody()->getOps<CheckIndexOp>().empty())
    return {};
  op.walk([&](tensor::ExtractOp read) {
    for (Value index : read.getIndices())
      if (std::optional<unsigned> loop = findLoop(index);
          loop && isWeight(read.getTensor()))
        loops.insert(*loop);
  });
  return llvm::to_vector(loops);
}

/// Cuts the longest of `loops`, a parallel one if any is long enough.
Cuts CutChooser::spread(GenericOp op, ArrayRef<unsigned> loops,
                        const Box &domain) {
  constexpr int64_t kTypicalSize = 128;
  // Whole vectors and tiles, and often whole attention heads.
  constexpr int64_t kPreferredGranule = 32;
  Cuts cuts;
  std::pair<bool, int64_t> best;
  for (unsigned loop : loops) {
    std::optional<int64_t> granule = findGranule(op, loop);
    int64_t size = domain[loop].size.getConstant().value_or(kTypicalSize);
    std::pair merit(loop < op.getNumParallelLoops() && size >= devices, size);
    if (!granule || size <= *granule || merit <= best)
      continue;
    best = merit;
    if (int64_t wide = std::lcm(*granule, kPreferredGranule);
        domain[loop].size.getConstant() && size >= 2 * wide * devices)
      granule = wide;
    cuts = {{{loop, Range::cut(domain[loop].size, devices, *granule)}},
            llvm::to_vector(llvm::seq(devices))};
  }
  return cuts;
}

Cuts CutChooser::choose(Operation *op) {
  if (ShardGrid::get(op))
    return followGrid(op, getDomain(op));
  if (getPin(op->getLoc()))
    return {};
  auto generic = dyn_cast<GenericOp>(op);
  bool isContraction = generic && matchContraction(generic);
  SmallVector<unsigned> wanted;
  if (generic && devices > 1)
    wanted = findWeightLoops(generic);
  SmallVector<Cuts, 0> given = findOperandCuts(op);
  if (given.empty() && wanted.empty() && (!isContraction || devices == 1))
    return {};
  Box domain = getDomain(op);
  if (isEmpty(domain))
    return {};

  // Terms are worth their sum only where they save most of the work.
  auto isWorthwhile = [&](const Cuts::Axis &axis) {
    return (!generic || isContraction ||
            axis.position < generic.getNumParallelLoops()) &&
           (wanted.empty() || llvm::is_contained(wanted, axis.position));
  };
  for (Cuts &cuts : given)
    if (llvm::all_of(cuts.axes, isWorthwhile))
      return std::move(cuts);
  if (isContraction && devices > 1 && wanted.empty())
    generic.getParallelDims(wanted);
  return spread(generic, wanted, domain);
}

} // namespace tercet
