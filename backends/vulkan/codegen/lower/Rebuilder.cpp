#include "backends/vulkan/codegen/lower/Rebuilder.h"

using namespace mlir;

namespace tercet::vulkan {

static bool isSpirv(Operation *op) {
  return op->getName().getDialectNamespace() == "spirv";
}

LogicalResult Rebuilder::run() {
  Block &old = function.front();
  rebuildBlock(old, function.getBody());
  old.dropAllReferences();
  old.erase();
  function.setType(b.getFunctionType(function.front().getArgumentTypes(),
                                     convertAll(function.getResultTypes())));
  return failure(hasFailed);
}

SmallVector<Type> Rebuilder::convertAll(TypeRange types) {
  SmallVector<Type> all;
  for (Type type : types)
    all.append(convert(type));
  return all;
}

void Rebuilder::distribute(ValueRange olds, ValueRange news) {
  for (Value old : olds) {
    size_t count = convert(old.getType()).size();
    replacements[old] = news.take_front(count);
    news = news.drop_front(count);
  }
}

Values Rebuilder::buildLike(Operation *op, ValueRange operands,
                            TypeRange types) {
  OperationState state(op->getLoc(), op->getName(), operands, types);
  for (StringRef name : {"predicate", "value"})
    if (Attribute attribute = op->getAttr(name))
      state.addAttribute(name, attribute);
  Operation *built = b.create(state);
  Values folded;
  if (failed(b.tryFold(built, folded)) || folded.empty())
    return built->getResults();
  built->erase();
  return folded;
}

Operation *Rebuilder::copy(Operation *op) {
  OperationState state(op->getLoc(), op->getName());
  for (Value operand : op->getOperands())
    state.addOperands(get(operand));
  state.addTypes(isSpirv(op) ? SmallVector<Type>(op->getResultTypes())
                             : convertAll(op->getResultTypes()));
  state.addAttributes(op->getAttrDictionary().getValue());
  for (unsigned i = 0; i < op->getNumRegions(); ++i)
    state.addRegion();
  Operation *copied = b.create(state);
  for (auto [from, to] : llvm::zip(op->getRegions(), copied->getRegions()))
    for (Block &block : from)
      rebuildBlock(block, to);
  return copied;
}

void Rebuilder::rebuildBlock(Block &old, Region &region) {
  OpBuilder::InsertionGuard guard(b);
  Block *block = b.createBlock(&region, region.end());
  for (Type type : convertAll(old.getArgumentTypes()))
    block->addArgument(type, b.getLoc());
  distribute(old.getArguments(), block->getArguments());
  for (Operation &op : old) {
    b.setLoc(op.getLoc());
    if (isSpirv(&op)) {
      for (auto [from, to] :
           llvm::zip(op.getResults(), copy(&op)->getResults()))
        replacements[from] = {to};
    } else if (std::optional<Values> results = rebuild(&op)) {
      distribute(op.getResults(), *results);
    } else {
      distribute(op.getResults(), copy(&op)->getResults());
    }
  }
}

} // namespace tercet::vulkan
