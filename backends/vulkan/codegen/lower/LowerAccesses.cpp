#include "backends/vulkan/codegen/ir/Dialect.h"
#include "backends/vulkan/codegen/lower/Memory.h"
#include "backends/vulkan/codegen/lower/Passes.h"
#include "compiler/codegen/Alignment.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tercet::vulkan {
#define GEN_PASS_DEF_LOWERACCESSES
#include "backends/vulkan/codegen/lower/Passes.h.inc"

namespace {

constexpr int64_t kWidestAccess = 16;

/// Replaces an access with a mask by one for each lane that is on.
template <typename Op>
void splitIntoLanes(Op op) {
  Builder b(op.getLoc(), op);
  Values loaded;
  for (int64_t lane = 0; lane < op.getMask().getType().getNumElements();
       ++lane) {
    auto at = [&](Value vector) {
      return b.createOrFold<vector::ExtractOp>(vector, lane);
    };
    Index index(b, op.getIndices()[0]);
    if constexpr (requires { op.getIndexVec(); })
      index = index + at(op.getIndexVec());
    else
      index = index + lane;
    if constexpr (requires { op.getPassThru(); })
      loaded.append(branch(
          b, at(op.getMask()), getElementTypeOrSelf(op.getType()),
          [&] {
            return Values{b.create<memref::LoadOp>(op.getBase(), Value(index))};
          },
          [&] { return Values{at(op.getPassThru())}; }));
    else
      when(b, at(op.getMask()), [&] {
        b.create<memref::StoreOp>(at(op.getValueToStore()), op.getBase(),
                                  Value(index));
      });
  }
  if (!loaded.empty())
    op->getResult(0).replaceAllUsesWith(
        b.create<vector::FromElementsOp>(op->getResult(0).getType(), loaded));
  op.erase();
}

/// An op that takes a memref and then an index, after what it stores.
struct Access {
  bool isStore() const { return op->getNumResults() == 0; }
  Value getData() const {
    return isStore() ? op->getOperand(0) : op->getResult(0);
  }
  int64_t countElements() const {
    auto vector = dyn_cast<VectorType>(getData().getType());
    return vector ? vector.getNumElements() : 1;
  }

  Operation *op;
  /// Those that one instruction takes.
  int64_t chunk = 1;
};

class MemrefLowering {
public:
  MemrefLowering(Value memref, std::array<bool, 2> hasNarrowAccess)
      : b(memref.getLoc(), memref.getContext()), memref(memref),
        type(cast<MemRefType>(memref.getType())),
        bits(type.getElementTypeBitWidth()) {
    if (!isa<BlockArgument>(memref))
      memory.kind =
          type.getMemorySpace() ? Memory::Kind::Shared : Memory::Kind::Private;
    slotBits = memory.kind == Memory::Kind::Buffer ? bits : std::max(bits, 32U);
    memory.elementBytes = slotBits / 8;
    memory.hasNarrowAccess = hasNarrowAccess;
  }

  void run() {
    survey();
    if (memory.kind == Memory::Kind::Buffer) {
      memory.base = memref;
      memref.setType(b.getI64Type());
    } else {
      b.setInsertionPointAfterValue(memref);
      memory.declare(b, type.getNumElements());
    }
    for (const Access &access : accesses) {
      b.setInsertionPoint(access.op);
      IRRewriter(b).replaceOp(access.op, lower(access));
    }
    if (Operation *allocation = memref.getDefiningOp())
      allocation->erase();
  }

private:
  void survey() {
    bool isRead = false, isWritten = false, hasWordPointers = false;
    for (Operation *op : memref.getUsers()) {
      Access &access = accesses.emplace_back(op);
      if (auto alignment = op->getAttrOfType<IntegerAttr>(kAlignmentAttr))
        access.chunk = std::min({alignment.getInt() * 8 / bits,
                                 kWidestAccess / memory.elementBytes,
                                 access.countElements()});
      int64_t bytes = access.chunk * memory.elementBytes;
      (access.isStore() ? isWritten : isRead) = true;
      hasWordPointers |= isa<AddressOp>(op);
      memory.hasVectors |= bytes == kWidestAccess;
      memory.isContended |=
          bytes < 4 &&
          (isa<memref::AtomicRMWOp>(op) ||
           (access.isStore() && !memory.hasNarrowAccess[bytes - 1]));
    }
    memory.hasVectors &= !hasWordPointers;
    memory.isCoherent =
        memory.kind == Memory::Kind::Shared ||
        (memory.kind == Memory::Kind::Buffer && isRead && isWritten);
  }

  /// An index that is used is less than 2^31, so the low half of twice it is
  /// exact.
  Bits getIndex(Value index) {
    Value source = index;
    if (auto cast = index.getDefiningOp<arith::IndexCastOp>())
      source = cast.getIn();
    auto half = source.getDefiningOp<arith::ShRSIOp>();
    if (half && half.getType().isInteger(64) &&
        matchPattern(half.getRhs(), m_One()))
      return Bits(b, half.getLhs()).resize(32) >> 1;
    return {b, b.create<arith::IndexCastOp>(b.getI32Type(), index)};
  }

  Values load(Bits index, int64_t count) {
    Values words = memory.load(b, index, count * memory.elementBytes), elements;
    for (int64_t bit = 0; bit < count * slotBits; bit += slotBits) {
      Bits element = (Bits(b, words[bit / 32]) >> bit % 32).resize(bits);
      if (bits == 64)
        element = element | Bits(b, words[bit / 32 + 1]).resize(64) << 32;
      elements.push_back(element.as(type.getElementType()));
    }
    return elements;
  }

  void store(Bits index, ArrayRef<Value> elements) {
    Values words;
    for (auto [i, value] : llvm::enumerate(elements)) {
      Bits element(b, value);
      if (unsigned shift = i * slotBits % 32; shift > 0)
        words.back() = element.resize(32) << shift | words.back();
      else
        words.push_back(element.resize(32));
      if (bits == 64)
        words.push_back((element >> 32).resize(32));
    }
    memory.store(b, index, std::ssize(elements) * memory.elementBytes, words);
  }

  Values lower(const Access &access) {
    Bits index = getIndex(access.op->getOperands().back());
    if (isa<AddressOp>(access.op))
      return {memory.getWordPointer(b, index)};
    if (auto atomic = dyn_cast<memref::AtomicRMWOp>(access.op)) {
      using enum arith::AtomicRMWKind;
      return {memory.update(b, index,
                            atomic.getKind() == andi   ? Memory::Update::And
                            : atomic.getKind() == ori  ? Memory::Update::Or
                            : atomic.getKind() == addi ? Memory::Update::Add
                                                       : Memory::Update::Min,
                            Bits(b, atomic.getValue()))};
    }
    Value data = access.getData();
    bool isVector = isa<VectorType>(data.getType());
    Values elements;
    if (access.isStore()) {
      for (int64_t i = 0; i < access.countElements(); ++i)
        elements.push_back(isVector ? b.create<vector::ExtractOp>(data, i)
                                    : data);
      for (int64_t i = 0; i < access.countElements(); i += access.chunk)
        store(index + i, ArrayRef(elements).slice(i, access.chunk));
      return {};
    }
    for (int64_t i = 0; i < access.countElements(); i += access.chunk)
      elements.append(load(index + i, access.chunk));
    return isVector ? Values{b.create<vector::FromElementsOp>(data.getType(),
                                                              elements)}
                    : elements;
  }

  Builder b;
  Value memref;
  MemRefType type;
  /// Of an element, and of the room that it takes.
  unsigned bits, slotBits = 0;
  Memory memory;
  SmallVector<Access> accesses;
};

struct LowerAccesses : impl::LowerAccessesBase<LowerAccesses> {
  using Base::Base;

  void lower(func::FuncOp function) {
    Values memrefs(
        llvm::make_filter_range(function.getArguments(), [](Value value) {
          return isa<MemRefType>(value.getType());
        }));
    function.walk([&](Operation *op) {
      TypeSwitch<Operation *>(op)
          .Case<vector::GatherOp, vector::MaskedLoadOp, vector::MaskedStoreOp,
                vector::ScatterOp>([](auto access) { splitIntoLanes(access); })
          .Case([](memref::AssumeAlignmentOp claim) {
            IRRewriter(claim).replaceOp(claim, claim.getMemref());
          })
          .Case(
              [&](memref::AllocaOp variable) { memrefs.push_back(variable); });
    });
    for (Value memref : memrefs)
      MemrefLowering(memref, {stores8, stores16}).run();
    function.setType(FunctionType::get(&getContext(),
                                       function.front().getArgumentTypes(),
                                       function.getResultTypes()));
  }

  void runOnOperation() override {
    for (func::FuncOp function :
         llvm::to_vector(getOperation().getOps<func::FuncOp>()))
      lower(function);
  }
};

} // namespace
} // namespace tercet::vulkan
