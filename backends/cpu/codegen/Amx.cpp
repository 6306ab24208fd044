// A tile is a vector here, which is cast to LLVM's type for tile registers
// around each instruction. LLVM cancels those casts, also across loops, assigns
// the registers, and configures them on entry to the function.

#include "backends/cpu/codegen/Amx.h"

#include "backends/cpu/codegen/Floats.h"
#include "compiler/ir/Program.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace tercet::cpu {
namespace {

constexpr int64_t kWordBytes = 4;

Value flatten(Builder &b, Value tile) {
  auto type = cast<VectorType>(tile.getType());
  return b.createOrFold<vector::ShapeCastOp>(
      VectorType::get(type.getNumElements(), type.getElementType()), tile);
}

/// Tiles are passed flat, and `shape` gives their rows and words.
class Instructions {
public:
  explicit Instructions(Builder &b) : b(b) {}

  Value load(const WordMatrix &from, VectorType shape) {
    return fromRegister(call("tileloadd64.internal", getRegisterType(), shape,
                             getAddress(from)),
                        shape);
  }
  Value getZeros(VectorType shape) {
    return fromRegister(call("tilezero.internal", getRegisterType(), shape, {}),
                        shape);
  }
  void store(Value tile, const WordMatrix &to, VectorType shape) {
    Values operands = getAddress(to);
    operands.push_back(toRegister(tile));
    call("tilestored64.internal", {}, shape, operands);
  }
  Value multiply(Value x, Value y, Value sums, AmxAttr descriptor) {
    auto shape = VectorType::get({kTileSide, kTileSide}, descriptor.getSum());
    int64_t depth = descriptor.getDepth();
    Values operands = {getHalf(depth * kWordBytes), toRegister(sums),
                       toRegister(x), toRegister(y)};
    return fromRegister(call(shape.getElementType().isF32()
                                 ? "tdpbf16ps.internal"
                             : descriptor.getSignedB() ? "tdpbusd.internal"
                                                       : "tdpbsud.internal",
                             getRegisterType(), shape, operands),
                        shape);
  }

private:
  Type getRegisterType() { return b.getType<LLVM::LLVMX86AMXType>(); }
  Value getHalf(int64_t number) {
    return b.create<arith::ConstantOp>(
        b.getI16IntegerAttr(static_cast<int16_t>(number)));
  }

  /// `result` may be null.
  Value call(StringRef name, Type result, ValueRange operands) {
    StringAttr intrinsic = b.getStringAttr("llvm.x86." + name);
    if (result)
      return b.create<LLVM::CallIntrinsicOp>(result, intrinsic, operands)
          .getResult(0);
    b.create<LLVM::CallIntrinsicOp>(intrinsic, operands);
    return {};
  }
  Value call(StringRef name, Type result, VectorType shape, ValueRange others) {
    Values operands = {getHalf(shape.getDimSize(0)),
                       getHalf(shape.getDimSize(1) * kWordBytes)};
    llvm::append_range(operands, others);
    return call(name, result, operands);
  }

  Value toRegister(Value tile) {
    return call("cast.vector.to.tile", getRegisterType(), tile);
  }
  Value fromRegister(Value tile, VectorType shape) {
    return call("cast.tile.to.vector",
                VectorType::get(shape.getNumElements(), shape.getElementType()),
                tile);
  }

  /// A pointer and a stride.
  Values getAddress(const WordMatrix &matrix) {
    auto toWord = [&](Index index) -> Value {
      return b.create<arith::IndexCastOp>(b.getI64Type(), Value(index));
    };
    Index start(b, Value(b.create<memref::ExtractAlignedPointerAsIndexOp>(
                       matrix.memref)));
    return {
        b.create<LLVM::IntToPtrOp>(b.getType<LLVM::LLVMPointerType>(),
                                   toWord(start + matrix.offset * kWordBytes)),
        toWord(matrix.stride * kWordBytes)};
  }

  Builder &b;
};

/// The same in plain vector code, which goes through the stack a row at a time.
class Emulation {
public:
  explicit Emulation(Builder &b) : b(b) {}

  Value load(const WordMatrix &from, VectorType shape) {
    WordMatrix copy = allocate(shape.getNumElements(), shape.getDimSize(1));
    copyRows(from, copy, shape);
    return read(copy, shape.getNumElements(), shape.getElementType());
  }
  Value getZeros(VectorType shape) {
    return makeZeros(b, shape.getNumElements(), shape.getElementType());
  }
  void store(Value tile, const WordMatrix &to, VectorType shape) {
    copyRows(spill(tile, shape.getDimSize(1)), to, shape);
  }
  Value multiply(Value x, Value y, Value sums, AmxAttr descriptor) {
    auto shape = VectorType::get({kTileSide, kTileSide}, descriptor.getSum());
    int64_t depth = descriptor.getDepth();
    WordMatrix left = spill(x, depth), right = spill(y, kTileSide),
               c = spill(sums, kTileSide);
    Type word = b.getI32Type(), sum = shape.getElementType();
    forRange(b, 0, kTileSide, 1, [&](Index row) {
      auto step = [&](Index k, ValueRange before) {
        Value words = read(right.from(k, 0), kTileSide, word);
        Value spread = b.create<vector::BroadcastOp>(
            words.getType(), read(left.from(row, k), 1, word));
        if (descriptor.getSignedB())
          std::swap(spread, words);
        return Values{emulateDot(b, spread, words, before[0])};
      };
      write(forRange(b, 0, depth, 1, read(c.from(row, 0), kTileSide, sum),
                     step)[0],
            c.from(row, 0));
    });
    return read(c, shape.getNumElements(), sum);
  }

private:
  WordMatrix allocate(int64_t words, int64_t stride) {
    auto function =
        b.getBlock()->getParentOp()->getParentOfType<func::FuncOp>();
    auto entry = Builder::atBlockBegin(b.getLoc(), &function.front());
    return {
        entry.create<memref::AllocaOp>(MemRefType::get(words, b.getI32Type())),
        Index(b, 0), Index(b, stride)};
  }
  WordMatrix spill(Value tile, int64_t stride) {
    WordMatrix copy =
        allocate(cast<VectorType>(tile.getType()).getNumElements(), stride);
    write(tile, copy);
    return copy;
  }
  void copyRows(const WordMatrix &from, const WordMatrix &to,
                VectorType shape) {
    forRange(b, 0, shape.getDimSize(0), 1, [&](Index row) {
      write(read(from.from(row, 0), shape.getDimSize(1), b.getI32Type()),
            to.from(row, 0));
    });
  }

  static int64_t countInWord(const WordMatrix &matrix) {
    return kWordBytes * 8 / getStorageBits(getElementTypeOrSelf(matrix.memref));
  }
  Value read(const WordMatrix &from, int64_t words, Type element) {
    Value stored = b.create<vector::LoadOp>(
        VectorType::get(words * countInWord(from),
                        getElementTypeOrSelf(from.memref)),
        from.memref, Value(from.offset * countInWord(from)));
    return b.createOrFold<vector::BitCastOp>(VectorType::get(words, element),
                                             stored);
  }
  void write(Value words, const WordMatrix &to) {
    auto type = cast<VectorType>(words.getType());
    b.create<vector::StoreOp>(
        b.createOrFold<vector::BitCastOp>(
            type.clone(getElementTypeOrSelf(to.memref)), words),
        to.memref, Value(to.offset));
  }

  Builder &b;
};

template <typename Unit>
void multiplyBlock(Builder &b, AmxAttr descriptor, const WordMatrix &a,
                   ArrayRef<WordMatrix> groups, Index depth,
                   const WordMatrix &c, bool accumulates) {
  Unit unit(b);
  int64_t step = descriptor.getDepth();
  auto left = VectorType::get({kTileSide, step}, b.getI32Type()),
       right = VectorType::get({step, kTileSide}, b.getI32Type()),
       square = VectorType::get({kTileSide, kTileSide}, descriptor.getSum());
  auto shape = [&](Value flat, VectorType type) -> Value {
    return b.create<vector::ShapeCastOp>(type, flat);
  };
  SmallVector<WordMatrix> places;
  Values sums;
  for (int64_t row = 0; row < kBlockSide; row += kTileSide)
    for (int64_t group = 0; group < std::ssize(groups); ++group) {
      places.push_back(c.from(row, group * kTileSide));
      sums.push_back(accumulates ? unit.load(places.back(), square)
                                 : unit.getZeros(square));
    }
  ArrayAttr inOrder = b.getI64ArrayAttr({0, 1});
  sums = forRange(b, 0, depth, step, sums, [&](Index k, ValueRange before) {
    Values columns, after;
    for (const WordMatrix &group : groups)
      columns.push_back(shape(unit.load(group.from(k, 0), right), right));
    for (int64_t row = 0; row < kBlockSide; row += kTileSide) {
      Value rows = shape(unit.load(a.from(row, k), left), left);
      for (Value column : columns)
        after.push_back(flatten(
            b, b.create<TileOp>(square, descriptor, ValueRange{rows, column},
                                shape(before[after.size()], square),
                                b.getArrayAttr({inOrder, inOrder}))));
    }
    return after;
  });
  for (auto [sum, place] : llvm::zip_equal(sums, places))
    unit.store(sum, place, square);
}

} // namespace

SmallVector<int64_t> AmxAttr::getNativeShape() const {
  return {kTileSide, kTileSide, getDepth()};
}

SmallVector<SmallVector<int64_t>> AmxAttr::getOperandDims() const {
  return {{0, 2}, {2, 1}, {0, 1}};
}

SmallVector<Type> AmxAttr::getElementTypes() const {
  Type word = IntegerType::get(getContext(), 32);
  return {word, word, getSum()};
}

Value AmxAttr::emit(OpBuilder &builder, Location loc, ValueRange inputs,
                    Value accumulator) const {
  Builder b(loc, builder);
  auto shape = cast<VectorType>(accumulator.getType());
  auto multiply = [&](auto unit) {
    return unit.multiply(flatten(b, inputs[0]), flatten(b, inputs[1]),
                         flatten(b, accumulator), *this);
  };
  return b.create<vector::ShapeCastOp>(shape, getEmulated()
                                                  ? multiply(Emulation(b))
                                                  : multiply(Instructions(b)));
}

void multiplyTiles(Builder &b, AmxAttr descriptor, const WordMatrix &a,
                   ArrayRef<WordMatrix> groups, Index depth,
                   const WordMatrix &c, bool accumulates) {
  (descriptor.getEmulated() ? multiplyBlock<Emulation>
                            : multiplyBlock<Instructions>)(b, descriptor, a,
                                                           groups, depth, c,
                                                           accumulates);
}

} // namespace tercet::cpu
