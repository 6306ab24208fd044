// com.microsoft.GatherBlockQuantized, which decodes only what it gathers.

#include "compiler/frontend/builder/Loops.h"
#include "compiler/frontend/onnx/ops/Lowerings.h"

using namespace mlir;

namespace tercet::frontend {

static LogicalResult lowerGatherBlockQuantized(Builder &builder, Node &node) {
  const Tensor &data = node[0], &indices = node[1], &scales = node[2];
  unsigned rank = data.getRank();
  FailureOr<unsigned> axis =
      resolveAxis(builder, node.getInt("gather_axis", 0), rank);
  FailureOr<unsigned> blocked =
      resolveAxis(builder, node.getInt("quantize_axis", 1), rank);
  if (failed(axis) || failed(blocked))
    return failure();
  bool isBytes = data.type.isInteger(8);
  int64_t block = node.getInt("block_size", 128);
  int64_t bits = isBytes ? node.getInt("bits", 4) : 8;
  if (block < 1 || (bits != 2 && bits != 4 && bits != 8))
    return builder.error() << "block_size must be positive, and bits 2, 4 or 8";

  // Bytes pack elements, and zero points, along the last dimension.
  int64_t perByte = 8 / bits;
  Exprs whole = data.shape;
  whole.back() = whole.back() * perByte;
  Exprs blocks = whole;
  blocks[*blocked] = ceilDiv(whole[*blocked], block);
  Exprs packed = blocks;
  packed.back() = ceilDiv(blocks.back(), perByte);
  if (failed(requireShape(builder, scales, blocks, "scales")) ||
      (node.find(3) &&
       failed(requireShape(builder, node[3], packed, "zero_points"))))
    return failure();

  Exprs shape(ArrayRef(whole).take_front(*axis));
  shape.append(indices.shape);
  llvm::append_range(shape, ArrayRef(whole).drop_front(*axis + 1));
  if (failed(builder.sizes.require(
          either(less(0, whole[*axis]), equal(symbolic::product(shape), 0)),
          "the axis to gather from is empty")))
    return failure();
  unsigned after = *axis + indices.getRank();
  return node.yield(generate(
      builder, shape, scales.type, access(indices, loopRange(*axis, after)),
      [&](Body &in) {
        Scalar size = in.size(whole[*axis]), index = in[0].to(size.getType());
        index = (index < 0).select(index + size, index);
        Scalar isInRange = (index >= 0) & (index < size);
        Scalars position = in.indices(loopRange(0, *axis));
        position.push_back(isInRange.select(index, 0));
        position.append(in.indices(loopRange(after, shape.size())));
        auto read = [&](const Tensor &tensor, Scalars at) {
          Scalar place = at.back() % perByte;
          at.back() = at.back() / perByte;
          Scalar element = in.read(tensor, at);
          element = element.isFloat() ? element.widen()
                                      : element.to(in.ir.getI32Type());
          if (perByte == 1)
            return element;
          return element.apply<arith::ShRUIOp>(
                     (place * bits).to(element.getType())) &
                 ((1 << bits) - 1);
        };
        Scalar element = read(data, position);
        position[*blocked] = position[*blocked] / block;
        Scalar zero = node.find(3) ? read(node[3], position)
                                   : element.like(isBytes << (bits - 1));
        Scalar scale = in.read(scales, position).widen();
        return isInRange.select((element - zero).to(scale.getType()) * scale,
                                0);
      }));
}

void addGatherBlockQuantized(LoweringTable &table) {
  table["com.microsoft.GatherBlockQuantized"] = lowerGatherBlockQuantized;
}

} // namespace tercet::frontend
