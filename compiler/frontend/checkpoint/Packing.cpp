// The quantised forms of Hugging Face checkpoints. The integer ones pack fields
// of 4 or 8 bits into i32, from the low end, each along its own dimension.

#include "compiler/frontend/builder/Names.h"
#include "compiler/frontend/checkpoint/Weight.h"
#include "compiler/ir/Constants.h"

#include <numeric>

using namespace mlir;

namespace tercet::frontend {
namespace {

int64_t readBits(Settings &config, StringRef key) {
  int64_t bits = config.getSize(key, 4);
  if (bits == 4 || bits == 8)
    return bits;
  config.refuse(key, "expected 4 or 8");
  return 8;
}

void readBlock(Settings &config, StringRef key, Packing &packing) {
  Settings block = config.getList(key, 2);
  packing.height = block.getSize("0");
  packing.length = block.getSize("1");
}

/// Activations are never rounded more than is asked, so their scheme is left
/// out.
void readCompressedTensors(Settings &config, Packing &packing) {
  config.getChoice("format", {"pack-quantized", "int-quantized",
                              "float-quantized", "naive-quantized"});
  config.getChoice("quantization_status", {"compressed", "frozen"});
  for (StringRef key :
       {"kv_cache_scheme", "sparsity_config", "transform_config"})
    if (!config.getGroup(key).getKeys().empty())
      config.refuse(key, "that setting is not supported");
  Settings groups = config.getGroup("config_groups");
  if (groups.getKeys().size() != 1)
    return config.refuse("config_groups", "expected one group");
  Settings weights = groups.getGroup(groups.getKeys()[0]).getGroup("weights");
  packing.bits = readBits(weights, "num_bits");
  packing.isSymmetric = weights.getFlag("symmetric", true);
  if (weights.getChoice("type", {"int", "float"}) == "float" &&
      packing.bits != 8)
    weights.refuse("num_bits", "floats are supported in 8 bits");
  StringRef strategy =
      weights.getChoice("strategy", {"group", "channel", "tensor", "block"});
  if (strategy == "block")
    readBlock(weights, "block_structure", packing);
  packing.length =
      strategy == "group" ? weights.getSize("group_size") : packing.length;
  packing.height = strategy == "tensor" ? 0 : packing.height;
}

/// Reads the tensors of one linear layer. Once there is a problem, what it
/// gives is not to be used.
class LayerReader {
public:
  LayerReader(Builder &builder, Checkpoint &checkpoint, const Packing &packing,
              const std::string &name, int64_t rows, int64_t depth)
      : builder(builder), checkpoint(checkpoint), packing(packing),
        prefix(name + "."), rows(rows), depth(depth),
        length(packing.length ? std::min(packing.length, depth) : depth),
        height(packing.height ? packing.height : rows),
        blocks(llvm::divideCeilSigned(depth, length)),
        inWord(32 / packing.bits) {}

  bool has(StringRef name) const { return checkpoint.find(prefix + name); }

  /// GPTQ packs elements along the depth. AWQ packs them across rows, as both
  /// do their zero points.
  Weight readGptqOrAwq() {
    bool isAwq = packing.kind == Packing::Kind::Awq;
    auto acrossRows = [isAwq, padded = countWords(rows) *
                                       inWord](int64_t row, int64_t column) {
      // AWQ has the even fields of a word first.
      return column * padded +
             (isAwq ? row / 8 * 8 + row % 8 / 2 + row % 2 * 4 : row);
    };
    Weight weight;
    std::vector<int32_t> order = readOrder("g_idx", weight);
    weight.elements =
        isAwq
            ? unpack("qweight", {depth, countWords(rows)}, depth, 0, acrossRows)
            : unpack("qweight", {countWords(depth), rows}, depth, 0,
                     [order, rows = rows, inWord = inWord](int64_t row,
                                                           int64_t column) {
                       return (order[column] / inWord * rows + row) * inWord +
                              order[column] % inWord;
                     });
    weight.zeroPoints = {unpack("qzeros", {blocks, countWords(rows)}, blocks,
                                packing.lowersZeroPoints ? 1 : 0, acrossRows),
                         length};
    if (const Stored *scales =
            checkpoint.take(prefix + "scales", {blocks, rows}, kFloatTypes))
      weight.scales = {
          {transposeConstant(makeConstant(builder, *scales, {blocks, rows})),
           length}};
    return weight;
  }

  /// compressed-tensors packs elements along the depth, and zero points across
  /// rows.
  Weight readPacked() {
    Weight weight{.middle = 1 << (packing.bits - 1),
                  .scales = {readScales("weight_scale")}};
    std::vector<int32_t> order = readOrder("weight_g_idx", weight);
    weight.elements =
        unpack("weight_packed", {rows, countWords(depth)}, depth, 0,
               [order, padded = countWords(depth) * inWord](int64_t row,
                                                            int64_t column) {
                 return row * padded + order[column];
               });
    if (!packing.isSymmetric)
      weight.zeroPoints = {
          unpack(
              "weight_zero_point", {countWords(rows), blocks}, blocks, 0,
              [blocks = blocks, inWord = inWord](int64_t row, int64_t column) {
                return (row / inWord * blocks + column) * inWord + row % inWord;
              }),
          length};
    checkpoint.ignore(prefix + "weight_shape");
    return weight;
  }

  /// Elements of int8 or fp8, which need no unpacking.
  Weight readBytes(StringRef scales) {
    Weight weight{.scales = {readScales(scales)}};
    if (const Stored *elements = checkpoint.take(
            prefix + "weight", {rows, depth}, {"i8", "f8E4M3FN", "f8E5M2"}))
      weight.elements = makeConstant(builder, *elements, {rows, depth});
    if (!packing.isSymmetric)
      weight.zeroPoints = readScales("weight_zero_point", StringRef("i8"));
    return weight;
  }

private:
  int64_t countWords(int64_t fields) const {
    return llvm::divideCeilSigned(fields, inWord);
  }

  /// A stack can be made only of constants.
  Tensor transposeConstant(const Tensor &matrix) const {
    return Tensor::ofConstant(
        gatherConstant(matrix.constant,
                       AffineMap::getPermutationMap(ArrayRef<unsigned>{1, 0},
                                                    builder.ir.getContext()),
                       {rows, blocks}),
        matrix.type);
  }

  Blocks readScales(StringRef name, ArrayRef<StringRef> types = kFloatTypes) {
    SmallVector<int64_t> shape = {llvm::divideCeilSigned(rows, height), blocks};
    Exprs sizes = {shape[0], shape[1]};
    // A single one is stored with any rank.
    if (const Stored *found = checkpoint.find(prefix + name);
        found && sizes == Exprs{1, 1})
      shape.assign(found->shape.size(), 1);
    const Stored *stored = checkpoint.take(prefix + name, shape, types);
    return {stored ? makeConstant(builder, *stored, sizes) : Tensor(), length,
            height};
  }

  /// A quantiser may put columns into blocks in any order. Gives them sorted by
  /// their blocks, and has `weight` sort its input likewise.
  std::vector<int32_t> readOrder(StringRef name, Weight &weight) {
    std::vector<int32_t> order(depth), owners(depth);
    std::iota(order.begin(), order.end(), 0);
    const Stored *stored =
        has(name) ? checkpoint.take(prefix + name, depth, StringRef("i32"))
                  : nullptr;
    if (!stored)
      return order;
    llvm::copy(stored->bytes.data, reinterpret_cast<char *>(owners.data()));
    std::ranges::stable_sort(order, {},
                             [&](int32_t column) { return owners[column]; });
    for (int64_t place = 0; place < depth; ++place)
      if (owners[order[place]] != place / length)
        checkpoint.problem.report("tensor " + quote(stored->name) +
                                  " does not make groups of " + Twine(length));
    if (!std::ranges::is_sorted(order))
      weight.order = Tensor::ofConstant(builder.ir.getI32TensorAttr(order),
                                        builder.ir.getI32Type());
    return order;
  }

  /// A matrix of unsigned fields. `locate` gives the number of each among the
  /// stored ones, and `added` wraps around.
  Tensor unpack(StringRef name, ArrayRef<int64_t> shape, int64_t columns,
                int added, auto locate) {
    const Stored *stored =
        checkpoint.take(prefix + name, shape, StringRef("i32"));
    if (!stored)
      return {};
    auto compute = [=, from = stored->bytes, rows = rows, bits = packing.bits] {
      std::vector<char> to(llvm::divideCeil(rows * columns * bits, 8));
      for (int64_t row = 0; row < rows; ++row)
        for (int64_t column = 0; column < columns; ++column) {
          int64_t source = locate(row, column), target = row * columns + column;
          if (bits == 8)
            to[target] = static_cast<char>(from.data[source] + added);
          else
            setNibble(to, target, getNibble(from.data, source) + added);
        }
      return Bytes::own(std::move(to));
    };
    Type type = builder.ir.getIntegerType(packing.bits, /*isSigned=*/false);
    return Tensor::ofConstant(
        createLazyParameter(builder.getType({rows, columns}, type),
                            escape(stored->name), compute),
        type);
  }

  Builder &builder;
  Checkpoint &checkpoint;
  const Packing &packing;
  std::string prefix;
  int64_t rows, depth, length, height, blocks, inWord;
};

} // namespace

Packing Packing::read(Settings config) {
  Packing packing;
  if (config.getKeys().empty())
    return packing;
  config.getText("quant_method");
  StringRef method = config.getChoice(
      "quant_method", {"gptq", "awq", "compressed-tensors", "fp8", "mxfp4"});
  if (method == "mxfp4")
    return {.kind = Kind::Mxfp4};
  if (method == "compressed-tensors") {
    packing.kind = Kind::CompressedTensors;
    readCompressedTensors(config, packing);
    return packing;
  }
  if (method == "fp8") {
    packing = {.kind = Kind::Fp8, .bits = 8, .height = 0};
    if (config.has("weight_block_size"))
      readBlock(config, "weight_block_size", packing);
    return packing;
  }
  packing.kind = method == "awq" ? Kind::Awq : Kind::Gptq;
  packing.bits = readBits(config, "bits");
  packing.length =
      std::max<int64_t>(config.getInteger("group_size", -1, 128), 0);
  if (method == "awq") {
    for (StringRef key : {"version", "format"})
      config.getChoice(key, {"gemm", "GEMM"});
    if (packing.bits != 4)
      config.refuse("bits", "expected 4");
    return packing;
  }
  packing.lowersZeroPoints =
      config.getChoice(config.has("checkpoint_format") ? "checkpoint_format"
                                                       : "format",
                       {"gptq", "gptq_v2"}) == "gptq";
  config.refuseUnread([](StringRef key) {
    return key == "dynamic" || key == "rotation" || key == "is_marlin_format";
  });
  return packing;
}

std::optional<Weight> Packing::readWeight(Builder &builder,
                                          Checkpoint &checkpoint,
                                          const std::string &name, int64_t rows,
                                          int64_t depth) const {
  if (kind == Kind::None || kind == Kind::Mxfp4 || checkpoint.problem)
    return std::nullopt;
  LayerReader layer(builder, checkpoint, *this, name, rows, depth);
  if (kind == Kind::Gptq || kind == Kind::Awq)
    return layer.has("qweight") ? std::optional(layer.readGptqOrAwq())
                                : std::nullopt;
  checkpoint.ignore(name + ".input_");
  if (kind == Kind::CompressedTensors && layer.has("weight_packed"))
    return layer.readPacked();
  for (StringRef scales : {"weight_scale", "weight_scale_inv"})
    if (layer.has(scales))
      return layer.readBytes(scales);
  return std::nullopt;
}

std::optional<Weight> Packing::readStack(Builder &builder,
                                         Checkpoint &checkpoint,
                                         const std::string &name,
                                         ArrayRef<int64_t> shape) const {
  constexpr int64_t kBlock = 32;
  if (kind != Kind::Mxfp4 || !checkpoint.find(name + "_blocks") ||
      shape[2] % kBlock != 0)
    return std::nullopt;
  int64_t blocks = shape[2] / kBlock;
  const Stored *elements = checkpoint.take(
                   name + "_blocks", {shape[0], shape[1], blocks, kBlock / 2},
                   StringRef("u8")),
               *scales = checkpoint.take(name + "_scales",
                                         {shape[0], shape[1], blocks},
                                         StringRef("u8"));
  if (!elements || !scales)
    return std::nullopt;
  auto readAs = [&](Stored bytes, StringRef type, int64_t columns) {
    bytes.type = type;
    return makeConstant(builder, bytes, {shape[0], shape[1], columns});
  };
  return Weight{.elements = readAs(*elements, "f4E2M1FN", shape[2]),
                .scales = {{readAs(*scales, "f8E8M0FNU", blocks), kBlock}}};
}

} // namespace tercet::frontend
