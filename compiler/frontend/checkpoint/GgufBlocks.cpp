// GGUF keeps a block's scales and elements side by side. These take them apart
// into the tensors of a `Weight`, one at a time as the artifact is written.
// Elements of 5 and 6 bits take a byte each.

#include "compiler/frontend/builder/Names.h"
#include "compiler/frontend/checkpoint/Weight.h"
#include "compiler/ir/Program.h"

using namespace mlir;

namespace tercet::frontend {
namespace {

using Block = const uint8_t *;

/// Of the 32 that 16 bytes hold: first the low nibbles, and then the high ones.
int getSmallNibble(Block bytes, int i) {
  return bytes[i % 16] >> (i / 16 * 4) & 15;
}
/// Likewise in each run of 64 elements.
int getLargeNibble(Block bytes, int i) {
  return bytes[i / 64 * 32 + i % 32] >> (i / 32 % 2 * 4) & 15;
}

/// Four bytes of fifth bits, and then the nibbles.
int getSmallFiveBits(Block bytes, int i) {
  return getSmallNibble(bytes + 4, i) | (bytes[i / 8] >> (i % 8) & 1) << 4;
}

/// Twelve bytes hold eight scales and eight minima of 6 bits. The last four of
/// each have their upper bits in the bytes of the first four.
int getSixBitScale(Block bytes, int i, bool isMinimum) {
  int own = bytes[i % 4 + (isMinimum ? 4 : 0)];
  return i < 4 ? own & 63
               : (bytes[i + 4] >> (isMinimum ? 4 : 0) & 15) | (own >> 6) << 4;
}

/// In each run of 128, there are 64 bytes of nibbles. The pairs of upper bits
/// come after all of those.
int getSixBits(Block bytes, int i) {
  int run = i / 128, place = i % 128;
  return (bytes[run * 64 + place % 64] >> (place / 64 * 4) & 15) |
         (bytes[128 + run * 32 + place % 32] >> (place / 32 * 2) & 3) << 4;
}

class Splitter {
public:
  Splitter(Builder &builder, const Stored &stored)
      : builder(builder), stored(stored),
        length(stored.type.ends_with("_K") ? 256 : 32) {}

  /// A tensor with `Count` values for each block. `getByte` gives their bytes.
  template <int Count>
  Blocks extract(StringRef typeName, auto getByte) const {
    Type element = getNamedType(builder, typeName);
    SmallVector<int64_t> shape = stored.shape;
    shape.back() = shape.back() / length * Count;
    auto type = RankedTensorType::get(shape, getSignless(element));
    auto compute = [file = stored.bytes, blocks = type.getNumElements() / Count,
                    getByte,
                    each =
                        static_cast<int>(Count * getStorageBits(element) / 8)] {
      std::vector<char> bytes(blocks * each);
      int64_t stride = std::ssize(file.data) / blocks;
      for (int64_t block = 0; block < blocks; ++block) {
        auto from = reinterpret_cast<Block>(file.data.data() + block * stride);
        char *to = bytes.data() + block * each;
        for (int i = 0; i < each; ++i)
          to[i] = static_cast<char>(getByte(from, i));
      }
      return Bytes::own(std::move(bytes));
    };
    return {
        Tensor::ofConstant(
            createLazyParameter(type, escape(stored.name), compute), element),
        length / Count};
  }

  template <int Count>
  Tensor extractNibbles(StringRef typeName, auto get) const {
    return extract<Count>(typeName,
                          [get](Block block, int i) {
                            return get(block, 2 * i) | get(block, 2 * i + 1)
                                                           << 4;
                          })
        .values;
  }

  Blocks extractHalf(int offset, bool negates = false) const {
    constexpr int kSign = 0x80;
    return extract<1>("f16", [=](Block block, int i) {
      return block[offset + i] ^ (negates && i == 1 ? kSign : 0);
    });
  }

  /// Q4_K and Q5_K start with two f16 that scale the scales and the minima.
  Weight withSixBitScales(const Tensor &elements) const {
    auto getAll = [&](bool isMinimum) {
      return extract<8>("u8", [=](Block block, int i) {
        return getSixBitScale(block + 4, i, isMinimum);
      });
    };
    return {.elements = elements,
            .scales = {getAll(false), extractHalf(0)},
            .offsets = {getAll(true), extractHalf(2, /*negates=*/true)}};
  }

private:
  Builder &builder;
  const Stored &stored;
  int64_t length;
};

} // namespace

Weight readGgufBlocks(Builder &builder, const Stored &stored) {
  Splitter s(builder, stored);
  auto extractSmallNibbles = [&](StringRef type, int offset) {
    return s.extractNibbles<32>(type, [=](Block block, int i) {
      return getSmallNibble(block + offset, i);
    });
  };
  if (stored.type == "Q4_0")
    return {.elements = extractSmallNibbles("u4", 2),
            .middle = 8,
            .scales = {s.extractHalf(0)}};
  if (stored.type == "Q4_1")
    return {.elements = extractSmallNibbles("u4", 4),
            .scales = {s.extractHalf(0)},
            .offsets = {s.extractHalf(2)}};
  if (stored.type == "Q5_0")
    return {.elements = s.extract<32>("i8",
                                      [](Block block, int i) {
                                        return getSmallFiveBits(block + 2, i) -
                                               16;
                                      })
                            .values,
            .scales = {s.extractHalf(0)}};
  if (stored.type == "Q5_1")
    return {.elements = s.extract<32>("i8",
                                      [](Block block, int i) {
                                        return getSmallFiveBits(block + 4, i);
                                      })
                            .values,
            .scales = {s.extractHalf(0)},
            .offsets = {s.extractHalf(2)}};
  if (stored.type == "Q8_0")
    return {.elements = s.extract<32>("i8", [](Block block,
                                               int i) { return block[2 + i]; })
                            .values,
            .scales = {s.extractHalf(0)}};
  if (stored.type == "MXFP4")
    return {.elements = extractSmallNibbles("f4E2M1FN", 1),
            .scales = {s.extract<1>(
                "f8E8M0FNU", [](Block block, int) { return block[0]; })}};
  if (stored.type == "Q4_K")
    return s.withSixBitScales(
        s.extractNibbles<256>("u4", [](Block block, int i) {
          return getLargeNibble(block + 16, i);
        }));
  if (stored.type == "Q5_K")
    return s.withSixBitScales(s.extract<256>("i8", [](Block block, int i) {
                                 return getLargeNibble(block + 48, i) |
                                        (block[16 + i % 32] >> (i / 32) & 1)
                                            << 4;
                               }).values);
  assert(stored.type == "Q6_K" && "the parser passes no other type");
  return {.elements = s.extract<256>("i8",
                                     [](Block block, int i) {
                                       return getSixBits(block, i) - 32;
                                     })
                          .values,
          .scales = {s.extract<16>("i8", [](Block block,
                                            int i) { return block[192 + i]; }),
                     s.extractHalf(208)}};
}

} // namespace tercet::frontend
