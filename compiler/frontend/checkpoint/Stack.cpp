// Most checkpoints have each expert's weights apart. These join them, as the
// artifact is written.

#include "compiler/frontend/builder/Names.h"
#include "compiler/frontend/checkpoint/Weight.h"
#include "compiler/ir/Constants.h"
#include "compiler/ir/Program.h"

using namespace mlir;

namespace tercet::frontend {
namespace {

Tensor stackConstants(Builder &builder, ArrayRef<Tensor> parts,
                      StringRef name) {
  Exprs shape = parts[0].shape;
  shape.insert(shape.begin(), std::ssize(parts));
  auto compute =
      [constants = llvm::map_to_vector(parts, std::mem_fn(&Tensor::constant)),
       bits = getStorageBits(parts[0].type)] {
        int64_t each = constants[0].getNumElements(), done = 0;
        std::vector<char> to(
            llvm::divideCeil(std::ssize(constants) * each * bits, 8));
        for (ElementsAttr constant : constants) {
          Bytes from = getBufferContents(constant);
          if (each * bits % 8 == 0)
            llvm::copy(from.data, to.begin() + done * bits / 8);
          else
            for (int64_t i = 0; i < each; ++i)
              copyElement<4>(from.data, i, to, done + i);
          done += each;
        }
        return Bytes::own(std::move(to));
      };
  return Tensor::ofConstant(
      createLazyParameter(builder.getType(shape, parts[0].type), escape(name),
                          compute),
      parts[0].type);
}

SmallVector<Tensor *> listTensors(Weight &weight) {
  SmallVector<Tensor *> tensors = {&weight.elements};
  if (weight.zeroPoints)
    tensors.push_back(&weight.zeroPoints->values);
  for (Blocks &blocks : llvm::concat<Blocks>(weight.scales, weight.offsets))
    tensors.push_back(&blocks.values);
  for (std::optional<Tensor> *vector : {&weight.order, &weight.bias})
    if (*vector)
      tensors.push_back(&**vector);
  return tensors;
}

bool haveOneForm(Weight &a, Weight &b) {
  return a.middle == b.middle && !a.zeroPoints == !b.zeroPoints &&
         llvm::equal(listTensors(a), listTensors(b), [](Tensor *x, Tensor *y) {
           return x->type == y->type && x->shape == y->shape;
         });
}

} // namespace

Weight stack(Builder &builder, ArrayRef<Weight> given, StringRef name,
             Problem &problem) {
  std::vector<Weight> weights = given;
  // The columns of some experts may be in order by chance.
  if (llvm::any_of(weights,
                   [](const Weight &each) { return each.order.has_value(); })) {
    auto depth = static_cast<int32_t>(
        weights[0].elements.constant.getShapedType().getDimSize(1));
    Tensor plain = Tensor::ofConstant(
        builder.ir.getI32TensorAttr(llvm::to_vector(llvm::seq(depth))),
        builder.ir.getI32Type());
    for (Weight &weight : weights)
      weight.order = weight.order.value_or(plain);
  }
  Weight all = weights[0];
  if (!llvm::all_of(weights,
                    [&](Weight &each) { return haveOneForm(each, all); })) {
    problem.report("the experts' weights " + quote(name) +
                   " differ in their types or forms");
    return {};
  }
  for (auto [i, tensor] : llvm::enumerate(listTensors(all)))
    *tensor = stackConstants(
        builder,
        llvm::map_to_vector<0>(
            weights, [&](Weight &each) { return *listTensors(each)[i]; }),
        name);
  return all;
}

} // namespace tercet::frontend
