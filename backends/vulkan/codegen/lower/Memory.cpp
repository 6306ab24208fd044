#include "backends/vulkan/codegen/lower/Memory.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVOps.h"

using namespace mlir;

namespace tercet::vulkan {
namespace {

using spirv::MemoryAccess;
using spirv::StorageClass;

constexpr int64_t kWordBytes = 4, kVectorWords = 4;

/// A place that one instruction can read or write.
struct Place {
  Value load(Builder &b) const {
    return b.create<spirv::LoadOp>(pointer, getAccess(b), getAlignment(b));
  }
  void store(Builder &b, Value value) const {
    b.create<spirv::StoreOp>(pointer, value, getAccess(b), getAlignment(b));
  }
  spirv::MemoryAccessAttr getAccess(Builder &b) const {
    MemoryAccess access =
        (alignment > 0 ? MemoryAccess::Aligned : MemoryAccess::None) |
        (isCoherent ? MemoryAccess::NonPrivatePointer : MemoryAccess::None);
    return access == MemoryAccess::None
               ? nullptr
               : b.getAttr<spirv::MemoryAccessAttr>(access);
  }
  IntegerAttr getAlignment(Builder &b) const {
    return alignment > 0 ? b.getI32IntegerAttr(static_cast<int>(alignment))
                         : nullptr;
  }

  Value pointer;
  bool isCoherent;
  int64_t alignment = 0;
};

Type getTypeOfSize(Builder &b, int64_t bytes) {
  if (bytes > kWordBytes)
    return VectorType::get(bytes / kWordBytes, b.getI32Type());
  return b.getIntegerType(8 * bytes);
}

Place locateInBuffer(Builder &b, const Memory &memory, Bits offset,
                     int64_t bytes) {
  auto type = spirv::PointerType::get(getTypeOfSize(b, bytes),
                                      StorageClass::PhysicalStorageBuffer);
  return {b.create<spirv::ConvertUToPtrOp>(type, offset + memory.base),
          memory.isCoherent, bytes};
}

/// The places that together hold the bytes.
SmallVector<Place> locate(Builder &b, const Memory &memory, Bits index,
                          int64_t bytes) {
  if (memory.kind == Memory::Kind::Buffer)
    return {locateInBuffer(
        b, memory, index.resize(64) << llvm::Log2_64(memory.elementBytes),
        bytes)};
  Bits first = index * (memory.elementBytes / kWordBytes);
  if (memory.hasVectors && bytes == kVectorWords * kWordBytes)
    return {{b.create<spirv::AccessChainOp>(memory.base, Value(first >> 2)),
             memory.isCoherent}};
  SmallVector<Place> places;
  for (int64_t word = 0; word < bytes / kWordBytes; ++word)
    places.push_back(
        {memory.getWordPointer(b, first + word), memory.isCoherent});
  return places;
}

/// The word that holds an element, and how far up in it the element is.
std::pair<Place, Bits> locateInWord(Builder &b, const Memory &memory,
                                    Bits index) {
  if (memory.elementBytes >= kWordBytes)
    return {locate(b, memory, index, kWordBytes)[0], index.getConstant(0)};
  Bits offset = index * memory.elementBytes, within = offset & (kWordBytes - 1);
  return {locateInBuffer(b, memory, (offset ^ within).resize(64), kWordBytes),
          within << 3};
}

template <typename Op>
Bits updateWord(Builder &b, const Memory &memory, const Place &place,
                Bits operand) {
  return {b, b.create<Op>(place.pointer,
                          memory.kind == Memory::Kind::Buffer
                              ? spirv::Scope::Device
                              : spirv::Scope::Workgroup,
                          spirv::MemorySemantics::None, operand)};
}

uint64_t getMask(int64_t bytes) { return llvm::maxUIntN(8 * bytes); }

} // namespace

void Memory::declare(Builder &b, int64_t count) {
  int64_t itemBytes = kWordBytes * (hasVectors ? kVectorWords : 1);
  auto array = spirv::ArrayType::get(
      getTypeOfSize(b, itemBytes),
      llvm::divideCeil(std::max<int64_t>(count, 1) * elementBytes, itemBytes));
  if (kind == Kind::Private) {
    base = b.create<spirv::VariableOp>(
        spirv::PointerType::get(array, StorageClass::Function),
        StorageClass::Function, Value());
    return;
  }
  auto module = b.getBlock()->getParentOp()->getParentOfType<ModuleOp>();
  auto variable =
      Builder::atBlockBegin(b.getLoc(), module.getBody())
          .create<spirv::GlobalVariableOp>(
              spirv::PointerType::get(array, StorageClass::Workgroup),
              "shared" +
                  std::to_string(module.getBody()->getOperations().size()),
              FlatSymbolRefAttr());
  base = b.create<spirv::AddressOfOp>(variable);
}

Value Memory::getWordPointer(Builder &b, Bits word) const {
  return b.create<spirv::AccessChainOp>(
      base, hasVectors ? Values{word >> 2, word & 3} : Values{word});
}

Values Memory::load(Builder &b, Bits index, int64_t bytes) const {
  if (bytes < kWordBytes && (isContended || !hasNarrowAccess[bytes - 1])) {
    auto [place, shift] = locateInWord(b, *this, index);
    Bits word = isContended ? updateWord<spirv::AtomicOrOp>(
                                  b, *this, place, index.getConstant(0))
                            : Bits(b, place.load(b));
    return {word >> shift};
  }
  Values words;
  for (const Place &place : locate(b, *this, index, bytes)) {
    Value loaded = place.load(b);
    if (auto vector = dyn_cast<VectorType>(loaded.getType()))
      for (int32_t i = 0; i < vector.getNumElements(); ++i)
        words.push_back(b.create<spirv::CompositeExtractOp>(loaded, i));
    else if (bytes < kWordBytes)
      words.push_back(b.create<spirv::UConvertOp>(b.getI32Type(), loaded));
    else
      words.push_back(loaded);
  }
  return words;
}

void Memory::store(Builder &b, Bits index, int64_t bytes,
                   ValueRange words) const {
  if (bytes < kWordBytes && (isContended || !hasNarrowAccess[bytes - 1])) {
    auto [place, shift] = locateInWord(b, *this, index);
    updateWord<spirv::AtomicAndOp>(b, *this, place,
                                   index.getConstant(getMask(bytes)) << shift ^
                                       UINT32_MAX);
    updateWord<spirv::AtomicOrOp>(
        b, *this, place, (Bits(b, words[0]) & getMask(bytes)) << shift);
    return;
  }
  SmallVector<Place> places = locate(b, *this, index, bytes);
  Type type = getTypeOfSize(b, bytes);
  if (bytes < kWordBytes)
    return places[0].store(b, b.create<spirv::UConvertOp>(type, words[0]));
  if (places.size() < words.size())
    return places[0].store(b,
                           b.create<spirv::CompositeConstructOp>(type, words));
  for (auto [place, word] : llvm::zip(places, words))
    place.store(b, word);
}

Value Memory::update(Builder &b, Bits index, Update update,
                     Bits operand) const {
  auto [place, shift] = locateInWord(b, *this, index);
  Bits moved = operand.resize(32) << shift;
  Bits others = index.getConstant(getMask(elementBytes)) << shift ^ UINT32_MAX;
  Bits old =
      update == Update::And
          ? updateWord<spirv::AtomicAndOp>(b, *this, place, moved | others)
      : update == Update::Or
          ? updateWord<spirv::AtomicOrOp>(b, *this, place, moved)
      : update == Update::Add
          ? updateWord<spirv::AtomicIAddOp>(b, *this, place, moved)
          : updateWord<spirv::AtomicUMinOp>(b, *this, place, moved);
  return (old >> shift).resize(operand.getWidth());
}

} // namespace tercet::vulkan
