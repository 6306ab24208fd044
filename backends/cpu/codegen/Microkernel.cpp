#include "backends/cpu/codegen/Microkernel.h"

#include "backends/cpu/codegen/Descriptors.h"
#include "compiler/codegen/LongSums.h"
#include "compiler/codegen/Tiles.h"
#include "compiler/ir/Program.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace tercet::cpu {
namespace {

/// The arguments are three memrefs, the indices, three flags, the gaps and the
/// fetches.
constexpr size_t kIndices = Microkernel::kRows + 10, kGapIndices = 3,
                 kFetchIndices = 4;

Values flatten(const Microkernel::Operands &x) {
  Values values = {x.a, x.b, x.c};
  values.append(x.aOffsets.begin(), x.aOffsets.end());
  values.append({x.bOffset, x.bStride, x.bAhead, x.cOffset, x.cStride, x.rows,
                 x.panels, x.depth, x.chunk, x.resumeOffset, x.resumes,
                 x.accumulate, x.compensates});
  values.append(x.gaps.begin(), x.gaps.end());
  for (const Microkernel::Fetch &fetch : x.fetches)
    values.append(
        {fetch.address, fetch.rowStride, fetch.panelStride, fetch.lines});
  return values;
}

Microkernel::Operands unflatten(Builder &b, const Microkernel &microkernel,
                                ValueRange values) {
  auto take = [&] {
    return std::exchange(values, values.drop_front()).front();
  };
  auto takeIndex = [&] { return Index(b, take()); };
  auto takeIndices = [&](size_t count) {
    SmallVector<Index> indices;
    while (indices.size() < count)
      indices.push_back(takeIndex());
    return indices;
  };
  Microkernel::Operands x{
      .a = take(),
      .b = take(),
      .c = take(),
      .aOffsets = takeIndices(Microkernel::kRows),
      .bOffset = takeIndex(),
      .bStride = takeIndex(),
      .bAhead = takeIndex(),
      .cOffset = takeIndex(),
      .cStride = takeIndex(),
      .rows = takeIndex(),
      .panels = takeIndex(),
      .depth = takeIndex(),
      .chunk = takeIndex(),
      .resumeOffset = takeIndex(),
      .resumes = take(),
      .accumulate = take(),
      .compensates = take(),
      .gaps = takeIndices(microkernel.hasGaps ? kGapIndices : 0)};
  while (!values.empty())
    x.fetches.push_back({takeIndex(), takeIndex(), takeIndex(), takeIndex()});
  return x;
}

func::FuncOp declare(const Microkernel &microkernel, ModuleOp module) {
  std::string name = microkernel.getName();
  if (auto known = module.lookupSymbol<func::FuncOp>(name))
    return known;
  auto b = Builder::atBlockBegin(module.getLoc(), module.getBody());
  SmallVector<Type> types(
      3, MemRefType::get(ShapedType::kDynamic, microkernel.element));
  types.append(kIndices, b.getIndexType());
  types.append(3, b.getI1Type());
  if (microkernel.hasGaps)
    types.append(kGapIndices, b.getIndexType());
  if (microkernel.takesFetches)
    types.append(Microkernel::kFetches * kFetchIndices, b.getIndexType());
  auto function = b.create<func::FuncOp>(name, b.getFunctionType(types, {}));
  function.setPrivate();
  return function;
}

/// The loop over the depth for one tile: `rows` by `panels` panels, from
/// `first`.
class DepthLoop {
public:
  DepthLoop(Builder &b, const Microkernel &microkernel,
            const Microkernel::Operands &x, int64_t rows, Index first,
            int64_t panels)
      : b(b), microkernel(microkernel), x(x), rows(rows), first(first),
        vectors(panels * microkernel.vectors),
        type(VectorType::get(microkernel.lanes, microkernel.element)) {}

  void emit() {
    if (rows == Microkernel::kRows)
      for (const Microkernel::Fetch &each : x.fetches)
        fetch(each);
    if (!microkernel.takesChunks)
      return multiplyChunk();
    forRange(b, 0, x.depth.max(1), x.chunk, [&](Index begin) {
      Microkernel::Operands chunk =
          narrow(begin, (begin + x.chunk).min(x.depth));
      chunk.accumulate = either(b, x.accumulate, Index(b, 0) < begin);
      with(chunk).multiplyChunk();
    });
  }

private:
  void fetch(const Microkernel::Fetch &block) {
    Index start = block.address + first * block.panelStride;
    forRange(b, 0, block.lines, 1, [&](Index line) {
      Index address = start + line * Microkernel::kLineBytes;
      for (int64_t row = 0; row < rows; ++row) {
        Value pointer = b.create<LLVM::IntToPtrOp>(
            b.getType<LLVM::LLVMPointerType>(),
            b.create<arith::IndexCastOp>(b.getI64Type(), Value(address))
                .getResult());
        b.create<LLVM::Prefetch>(pointer, /*rw=*/0, /*hint=*/2, /*cache=*/1);
        address = address + block.rowStride;
      }
    });
  }

  DepthLoop with(const Microkernel::Operands &operands) {
    return {b,    microkernel, operands,
            rows, first,       vectors / microkernel.vectors};
  }

  /// The operands for a part of the depth, but for any gaps in A.
  Microkernel::Operands narrow(Index begin, Index end) {
    Microkernel::Operands part = x;
    for (Index &offset : part.aOffsets)
      offset = offset + begin;
    part.bOffset =
        x.bOffset + begin * (microkernel.isPacked
                                 ? Index(b, microkernel.getPieceColumns())
                                 : x.bStride);
    part.bAhead = x.bAhead + begin / Microkernel::kPrefetchShares *
                                 microkernel.getPieceColumns();
    part.depth = end - begin;
    return part;
  }

  void multiplyChunk() {
    // One value for each register, so that LLVM sees no wider vector to split.
    SmallVector<Type> types(rows * vectors, type);
    Values sums = branch(
        b, x.resumes, types, [&] { return loadSums(x.resumeOffset); },
        [&] {
          return Values(types.size(),
                        b.create<arith::ConstantOp>(b.getZeroAttr(type)));
        });
    sums = microkernel.hasGaps ? multiplyRuns(sums) : multiplyRun(sums);
    addToTotals(sums);
  }

  void addToTotals(Values sums) {
    sums = branch(
        b, x.accumulate, ValueRange(sums).getTypes(),
        [&] {
          Values totals = loadSums(x.cOffset);
          for (auto [total, sum] : llvm::zip(totals, sums))
            total = isa<FloatType>(microkernel.element)
                        ? Value(b.create<arith::AddFOp>(total, sum))
                        : b.create<arith::AddIOp>(total, sum);
          return totals;
        },
        [&] { return sums; });
    storeSums(sums, x.cOffset);
  }

  void storeSums(const Values &sums, Index offset) {
    for (int64_t i = 0; i < rows * vectors; ++i)
      b.create<vector::StoreOp>(sums[i], x.c, placeInC(offset, i));
  }

  Values loadSums(Index offset) {
    Values loaded;
    for (int64_t i = 0; i < rows * vectors; ++i)
      loaded.push_back(
          b.create<vector::LoadOp>(type, x.c, placeInC(offset, i)));
    return loaded;
  }

  Values multiplyRun(Values sums) {
    // SSE needs a register for each product, and has none left for unrolling.
    bool hasRoom =
        microkernel.lanes * getStorageBits(microkernel.element) > 128 ||
        rows < 5;
    int64_t unroll = hasRoom && (rows > 2 || !microkernel.isPacked)
                         ? Microkernel::kPrefetchShares
                         : 1;
    Index whole = x.depth - x.depth % unroll;
    sums = forRange(
        b, 0, whole / unroll, 1, sums, [&](Index turn, ValueRange before) {
          if (unroll > 1 && microkernel.isPacked && !microkernel.isStreaming)
            prefetch(x.bAhead, turn);
          Values after = before;
          for (int64_t i = 0; i < unroll; ++i)
            after = step(turn * unroll + i, after);
          return after;
        });
    if (unroll > 1)
      sums =
          forRange(b, whole, x.depth, 1, sums,
                   [&](Index k, ValueRange before) { return step(k, before); });
    return sums;
  }

  Values multiplyRuns(const Values &sums) {
    Index lead = x.gaps[0], length = x.gaps[1], gap = x.gaps[2];
    Values carried = sums;
    carried.push_back(Index(b, 0));
    carried = forRange(b, lead - length, x.depth, length, carried,
                       [&](Index start, ValueRange before) {
                         Index begin = start.max(0), skipped(b, before.back());
                         Microkernel::Operands run =
                             narrow(begin, (start + length).min(x.depth));
                         for (Index &offset : run.aOffsets)
                           offset = offset + skipped;
                         Values after =
                             with(run).multiplyRun(before.drop_back());
                         after.push_back(skipped + gap);
                         return after;
                       });
    carried.pop_back();
    return carried;
  }

  Value placeInC(Index offset, int64_t sum) {
    return offset + x.cStride * (sum / vectors) +
           first * microkernel.getColumns() + sum % vectors * microkernel.lanes;
  }

  Index placeInB(Index k, int64_t vector) {
    Index panel = first + vector / microkernel.vectors;
    int64_t column = vector % microkernel.vectors * microkernel.lanes;
    if (!microkernel.isPacked)
      return panel * microkernel.getColumns() + k * x.bStride + column;
    int64_t width = microkernel.getPieceColumns();
    return panel * x.bStride + k * width +
           x.bStride / microkernel.pieces * (column / width) + column % width;
  }

  void prefetch(Index start, Index k) {
    int64_t vectorBytes =
        microkernel.lanes * getStorageBits(microkernel.element) / 8;
    for (int64_t vector = 0; vector < vectors;
         vector += std::max<int64_t>(1, Microkernel::kLineBytes / vectorBytes))
      b.create<memref::PrefetchOp>(x.b, Value(start + placeInB(k, vector)),
                                   /*isWrite=*/false, /*localityHint=*/2,
                                   /*isDataCache=*/true);
  }

  Values step(Index k, ValueRange sums) {
    // Between the loads, it would keep more of them live than there are
    // registers.
    if (microkernel.isStreaming)
      prefetch(x.bOffset + Microkernel::kBytesAhead * 8 /
                               getStorageBits(microkernel.element),
               k);
    // The rows of the next call.
    if (!microkernel.isPacked)
      prefetch(x.bOffset + x.depth * x.bStride, k);
    Values column;
    for (int64_t row = 0; row < rows; ++row)
      column.push_back(
          b.create<memref::LoadOp>(x.a, Value(x.aOffsets[row] + k)));
    Values row;
    for (int64_t vector = 0; vector < vectors; ++vector)
      row.push_back(b.create<vector::LoadOp>(
          type, x.b, Value(x.bOffset + placeInB(k, vector))));

    return applyTile(
        b, FmaAttr::get(b.getContext(), microkernel.lanes, microkernel.element),
        {{column, rows}, {row, 1}}, {sums, rows});
  }

  Builder &b;
  const Microkernel &microkernel;
  const Microkernel::Operands &x;
  int64_t rows;
  Index first;
  int64_t vectors;
  VectorType type;
};

/// Adds the sums at `resumeOffset` to the totals, and leaves in their place
/// what that rounded away.
void carryToTotals(Builder &b, const Microkernel &microkernel,
                   const Microkernel::Operands &x) {
  auto type = VectorType::get(microkernel.lanes, microkernel.element);
  forRange(b, 0, x.rows, 1, [&](Index row) {
    forRange(b, 0, x.panels * microkernel.getColumns(), microkernel.lanes,
             [&](Index column) {
               Index place = row * x.cStride + column;
               Value total = x.cOffset + place, rest = x.resumeOffset + place;
               CompensatedSum next =
                   CompensatedSum{b.create<vector::LoadOp>(type, x.c, total),
                                  b.create<vector::LoadOp>(type, x.c, rest)}
                       .carry(b);
               b.create<vector::StoreOp>(next.total, x.c, total);
               b.create<vector::StoreOp>(next.rest, x.c, rest);
             });
  });
}

} // namespace

void Microkernel::Operands::placeInSum(Builder &builder, Index begin, Index k,
                                       const Chunks &chunks, Index partial) {
  Index length = chunks.length, lead = begin % length, end = begin + depth;
  Value endsChunk = either(builder, length <= lead + depth, end.equals(k));
  Value isCompensated = isa<FloatType>(getElementTypeOrSelf(c.getType()))
                            ? chunks.isCompensated
                            : flag(builder, false);
  // The first chunk's sum is the total, so the second is the first to round it.
  Value findsRest = both(builder, isCompensated, length * 2 <= begin);
  chunk = length;
  resumeOffset = partial;
  resumes = either(builder, Index(builder, 0) < lead, findsRest);
  accumulate = both(builder, endsChunk, length <= begin);
  compensates = both(builder, accumulate, isCompensated);
  cOffset = cOffset.onlyIf(endsChunk, partial);
}

std::string Microkernel::getName() const {
  return llvm::formatv(
      "microkernel_{0}x{1}x{2}{3}{4}{5}{6}", vectors, lanes, element,
      isStreaming ? "_streaming"
      : hasGaps   ? "_gaps"
      : isPacked  ? "_packed"
                  : "",
      takesChunks ? "_chunks" : "", takesFetches ? "_fetching" : "",
      pieces > 1 ? "_in" + std::to_string(pieces) : "");
}

void Microkernel::call(Builder &b, const Operands &operands) const {
  auto module = b.getBlock()->getParentOp()->getParentOfType<ModuleOp>();
  b.create<func::CallOp>(declare(*this, module), flatten(operands));
}

void Microkernel::define(ModuleOp module) const {
  func::FuncOp function = declare(*this, module);
  function.setPublic();
  auto b = Builder::atBlockBegin(module.getLoc(), function.addEntryBlock());
  const Operands given = unflatten(b, *this, function.getArguments());
  // Sums that are to be compensated are only stored, and carried afterwards. So
  // that rare path takes no registers, and has one copy for all tiles.
  Operands x = given;
  x.cOffset = given.resumeOffset.onlyIf(given.compensates, given.cOffset);
  x.accumulate = both(b, given.accumulate, negate(b, given.compensates));
  for (int64_t rows = kRows; rows >= (isStreaming ? kRows : 1); --rows)
    when(b, x.rows.equals(rows), [&] {
      // Few rows take several panels at once, to have as many independent sums.
      // An unpacked B streams best a cache line from each row in turn.
      int64_t group = isPacked ? std::max<int64_t>(4 / rows, 1) : 1;
      Index grouped = x.panels - x.panels % group;
      forRange(b, 0, grouped, group, [&](Index first) {
        DepthLoop(b, *this, x, rows, first, group).emit();
      });
      if (group > 1)
        forRange(b, grouped, x.panels, 1, [&](Index first) {
          DepthLoop(b, *this, x, rows, first, 1).emit();
        });
    });
  if (isa<FloatType>(element))
    when(b, given.compensates, [&] { carryToTotals(b, *this, given); });
  b.create<func::ReturnOp>();
}

} // namespace tercet::cpu
