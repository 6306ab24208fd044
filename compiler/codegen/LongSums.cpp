#include "compiler/codegen/LongSums.h"

#include "compiler/codegen/Bits.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace tercet {
namespace {

const llvm::fltSemantics &getFormat(Type type) {
  return cast<FloatType>(getElementTypeOrSelf(type)).getFloatSemantics();
}

/// A float narrower than f32 has too few bits even for what a total loses, so
/// its total is a plain sum in f32.
Type getTotalType(Builder &b, Type sum) {
  return getElementTypeOrSelf(sum).getIntOrFloatBitWidth() < 32
             ? withElement(sum, b.getF32Type())
             : sum;
}

/// The loops of `forTerms`. They carry the accumulators, and after those a
/// total for each that is a sum.
class TermNest {
public:
  using Body = function_ref<Values(ArrayRef<Index>, ValueRange)>;

  TermNest(Builder &b, ArrayRef<TermLoop> loops,
           ArrayRef<Operation *> combiners, int64_t chunk, Body body)
      : b(b), loops(loops), body(body), isLong(flag(b, false)) {
    for (auto [position, combiner] : llvm::enumerate(combiners))
      if (isa<arith::AddFOp>(combiner))
        sums.push_back(position);
    if (!sums.empty())
      chooseCut(chunk);
    if (!cut)
      sums.clear();
  }

  Values emit(ValueRange initial) {
    Values carried(initial);
    for (size_t sum : sums)
      carried.push_back(
          makeEmptySum(b, getTotalType(b, initial[sum].getType())));
    carried = emitLoop(carried);
    Values results(ArrayRef(carried).drop_back(sums.size()));
    return branch(
        b, isLong, initial.getTypes(),
        [&] {
          Values whole = results;
          for (auto [sum, total] : llvm::zip(sums, getTotals(carried)))
            whole[sum] =
                convert(add(total, results[sum]), results[sum].getType());
          return whole;
        },
        [&] { return results; });
  }

private:
  /// Cuts the innermost loop that may not fit in a chunk with those inside it.
  void chooseCut(int64_t chunk) {
    Index span(b, 1), reach(b, chunk);
    for (const TermLoop &loop : loops) {
      span = span * loop.end;
      reach = reach * loop.step;
    }
    Value exceeds = reach < span;
    if (matchPattern(exceeds, m_Zero()))
      return;
    steps = chunk;
    for (size_t level = loops.size(); level-- > 0;) {
      std::optional<int64_t> end = loops[level].end.getConstant();
      std::optional<int64_t> step = loops[level].step.getConstant();
      if (!end || !step || *end > steps * *step) {
        cut = level;
        isLong = exceeds;
        hasTwoChunks = level == 0 && end && step && *end <= 2 * steps * *step;
        return;
      }
      steps /= std::max<int64_t>(llvm::divideCeilSigned(*end, *step), 1);
    }
  }

  ValueRange getTotals(ValueRange carried) const {
    return carried.take_back(sums.size());
  }

  Values emitLoop(ValueRange carried) {
    size_t level = indices.size();
    if (level == loops.size())
      return body(indices, carried);
    const TermLoop &loop = loops[level];
    auto emitSteps = [&](Index begin, Index end, ValueRange start) {
      return forRange(b, begin, end, loop.step, start,
                      [&](Index i, ValueRange before) {
                        indices.push_back(i);
                        Values after = emitLoop(before);
                        indices.pop_back();
                        return after;
                      });
    };
    if (level != cut)
      return emitSteps(loop.begin, loop.end, carried);
    Index length = loop.step * steps;
    return forRange(b, loop.begin, loop.end, length, carried,
                    [&](Index first, ValueRange before) {
                      Values after =
                          emitSteps(first, (first + length).min(loop.end),
                                    before.drop_back(sums.size()));
                      if (auto made = after.front().getDefiningOp<scf::ForOp>())
                        made->setAttr(kChunkLoopAttr, b.getUnitAttr());
                      llvm::append_range(after, getTotals(before));
                      return branch(
                          b, isLong, before.getTypes(),
                          [&] { return carry(after); }, [&] { return after; });
                    });
  }

  Value convert(Value value, Type type) {
    if (value.getType() == type)
      return value;
    return getElementTypeOrSelf(type).isF32()
               ? Value(b.create<arith::ExtFOp>(type, value))
               : b.create<arith::TruncFOp>(type, value);
  }

  Value add(Value total, Value rest) {
    return b.create<arith::AddFOp>(total, convert(rest, total.getType()));
  }

  Values carry(Values carried) {
    for (auto [sum, total] :
         llvm::zip(sums, MutableArrayRef(carried).take_back(sums.size()))) {
      Value rest = carried[sum];
      CompensatedSum next =
          total.getType() == rest.getType() && !hasTwoChunks
              ? CompensatedSum{total, rest}.carry(b)
              : CompensatedSum{add(total, rest),
                               makeEmptySum(b, rest.getType())};
      total = next.total;
      carried[sum] = next.rest;
    }
    return carried;
  }

  Builder &b;
  ArrayRef<TermLoop> loops;
  Body body;
  /// Which accumulators are compensated.
  SmallVector<size_t> sums;
  /// The loop that is cut into chunks, and how many of its steps make one.
  std::optional<size_t> cut;
  int64_t steps = 0;
  /// Whether there are more terms than one chunk holds.
  Value isLong;
  /// Their sum rounds once, so compensating it would change nothing.
  bool hasTwoChunks = false;
  /// Of the loops that are being built.
  SmallVector<Index> indices;
};

} // namespace

Index chooseChunk(Builder &b, Index k) {
  return Index(b, kContractionChunk)
      .onlyIf(k <= kHugeContraction.get(b.getContext()), kHugeContractionChunk);
}

Value makeEmptySum(Builder &b, Type type) {
  return createScalarOrSplatConstant(
      b, b.getLoc(), type,
      APFloat::getZero(getFormat(type), /*Negative=*/true));
}

CompensatedSum CompensatedSum::carry(Builder &b) const {
  Type type = total.getType();
  Value sum = b.create<arith::AddFOp>(total, rest);
  Value lost =
      b.create<arith::SubFOp>(rest, b.create<arith::SubFOp>(sum, total));
  // An infinite sum would otherwise turn into NaN.
  Value isFinite = b.create<arith::CmpFOp>(
      arith::CmpFPredicate::OLT, b.create<math::AbsFOp>(lost),
      createScalarOrSplatConstant(b, b.getLoc(), type,
                                  APFloat::getInf(getFormat(type))));
  return {sum,
          b.create<arith::SelectOp>(isFinite, lost, makeEmptySum(b, type))};
}

Values forTerms(Builder &b, ArrayRef<TermLoop> loops,
                ArrayRef<Operation *> combiners, int64_t chunk,
                ValueRange initial,
                function_ref<Values(ArrayRef<Index>, ValueRange)> body) {
  return TermNest(b, loops, combiners, chunk, body).emit(initial);
}

} // namespace tercet
