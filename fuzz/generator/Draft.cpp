#include "fuzz/generator/Draft.h"

#include "compiler/ir/Constants.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace tercet::fuzz {

/// Small sizes, primes, and the edges of vectors, tiles and blocks.
constexpr std::array<int64_t, 32> kSizes = {
    2,  1,  3,  4,  5,  6,  7,  8,  0,  1,  9,   12,  13,  15,  16,  17,
    24, 31, 32, 33, 48, 63, 64, 65, 96, 97, 128, 131, 257, 512, 601, 4099};

int64_t countElements(ArrayRef<Dim> dims) {
  int64_t most = 0;
  for (size_t call = 0; call < kCalls; ++call) {
    int64_t count = 1;
    for (const Dim &dim : dims)
      count *= std::max<int64_t>(dim.sizes[call], 1);
    most = std::max(most, count);
  }
  return most;
}

Draft::Draft(func::FuncOp function, Choices &choose, Mode mode, Limits limits,
             uint64_t seed)
    : b(Builder::atBlockEnd(function.getLoc(), function.addEntryBlock())),
      choose(choose), mode(mode), limits(limits), function(function),
      random(seed) {}

void Draft::note(StringRef kind, const Twine &name) {
  features.insert((kind + ":" + name).str());
}

Type Draft::chooseType() {
  SmallVector<Type> types = listElementTypes(b.getContext());
  // Half of all tensors have one of the commonest types.
  types.insert(types.begin(), 9, b.getF32Type());
  types.append({b.getI32Type(), b.getF16Type(), b.getI8Type()});
  return choose.among(types);
}

Dim Draft::chooseDim(int64_t limit, bool mayBeDynamic) {
  auto chooseSize = [&] {
    int64_t size = choose.among(kSizes);
    return size <= limit ? size : 1 + size % std::max<int64_t>(limit, 1);
  };
  if (!choose.oneIn(2) || !mayBeDynamic)
    return Dim::fix(chooseSize());
  // Sizes that are not chosen stay near the least, and so cost little.
  constexpr int64_t kNear = 40;
  int64_t least = INT64_MAX, most = 0;
  return derive(false, [&](size_t call) {
    if (call >= kChosenCalls)
      return least + static_cast<int64_t>(random() %
                                          (std::min(most - least, kNear) + 1));
    int64_t size = chooseSize();
    least = std::min(least, size);
    most = std::max(most, size);
    return size;
  });
}

Dims Draft::chooseDims(int64_t rank) {
  Dims dims;
  for (int64_t i = 0; i < rank; ++i)
    dims.insert(dims.begin(), chooseDim(limits.elements / countElements(dims)));
  return dims;
}

Dim Draft::derive(bool isStatic, function_ref<int64_t(size_t)> compute) {
  Dim dim{isStatic ? 0 : ++symbols};
  for (size_t call = 0; call < kCalls; ++call)
    dim.sizes[call] = compute(call);
  return dim;
}

SmallVector<unsigned> Draft::chooseOrder(int64_t count) {
  auto order = llvm::to_vector(llvm::seq<unsigned>(count));
  if (choose.oneIn(3))
    for (int64_t turns = choose.below(24); turns-- > 0;)
      std::ranges::next_permutation(order);
  return order;
}

Filler Draft::fillFreely(Type element) const {
  return [element, mode = mode](Random &random, size_t, int64_t) {
    return drawElement(random, element, mode);
  };
}

Node Draft::addConstant(Type element, const Dims &dims, Filler filler) {
  bool isFree = !filler;
  if (isFree)
    filler = fillFreely(element);
  RankedTensorType type = getType(element, dims);
  std::vector<uint64_t> elements(type.getNumElements());
  // A stream of its own, so that one step's size changes no other's values.
  Random own(random());
  for (auto [position, value] : llvm::enumerate(elements))
    value = filler(own, kCalls, static_cast<int64_t>(position));
  if (isFree && !elements.empty() && choose.oneIn(8) && !mayFail)
    std::ranges::fill(elements, elements.front());
  std::vector<char> bytes = pack(element, elements);
  return {b.create<arith::ConstantOp>(readDense(type, bytes)), dims};
}

Node Draft::addLeaf(Type element, const Dims &dims, Filler filler) {
  if (choose.oneIn(2) && llvm::all_of(dims, std::mem_fn(&Dim::isStatic)))
    return addConstant(element, dims, std::move(filler));
  return addInput(element, dims, std::move(filler));
}

Node Draft::addInput(Type element, const Dims &dims, Filler filler) {
  bool isFree = !filler;
  if (isFree)
    filler = fillFreely(element);
  Node node{function.front().addArgument(getType(element, dims), b.getLoc()),
            dims};
  arguments.push_back({node, filler, isFree});
  return node;
}

Node Draft::pick(int64_t least) {
  std::vector<Node> fitting;
  llvm::copy_if(llvm::reverse(nodes), std::back_inserter(fitting),
                [&](const Node &node) { return node.getRank() >= least; });
  // Mostly the latest, so that steps form chains which can fuse.
  int64_t back = choose.among({0, 0, 0, 0, 0, 1, 2, 3, 99});
  if (back < std::ssize(fitting))
    return fitting[back];
  Type element = chooseType();
  int64_t rank = std::max<int64_t>(least, choose.among({2, 1, 2, 3, 3, 4, 0}));
  return nodes.emplace_back(addLeaf(element, chooseDims(rank)));
}

Node Draft::obtain(Type element, const Dims &dims) {
  int64_t skipped = choose.below(4);
  for (const Node &node : nodes)
    if (node.getElement() == element && node.dims == dims && --skipped == 0)
      return node;
  return addLeaf(element, dims);
}

RankedTensorType Draft::getType(Type element, ArrayRef<Dim> dims) {
  note("type", llvm::formatv("{0}", element));
  for (const Dim &dim : dims)
    for (int64_t size : dim.sizes)
      note(dim.isStatic() ? "static size" : "dynamic size",
           size < 2 ? Twine(size)
                    : Twine(size % 16 == 0 ? "a multiple of 16" : "ragged"));
  return RankedTensorType::get(
      llvm::map_to_vector(dims,
                          [](const Dim &dim) {
                            return dim.isStatic() ? dim.sizes[0]
                                                  : ShapedType::kDynamic;
                          }),
      element);
}

Index Draft::getSize(const Node &node, int64_t dimension) {
  return Index::get(b,
                    tensor::getMixedSize(b, b.getLoc(), node.value, dimension));
}

Index Draft::getSize(const Dim &dim) {
  if (dim.isStatic())
    return {b, dim.sizes[0]};
  for (auto [known, size] : sizes)
    if (known == dim)
      return {b, size};
  auto find = [&](const Node &node) {
    return llvm::find(node.dims, dim) - node.dims.begin();
  };
  for (const Argument &argument : arguments)
    if (find(argument.node) < argument.node.getRank())
      return getSize(argument.node, find(argument.node));
  for (const Node &node : nodes)
    if (find(node) < node.getRank())
      return getSize(node, find(node));
  llvm::report_fatal_error("the generator lost a dimension");
}

Node Draft::createEmpty(Type element, const Dims &dims) {
  Values dynamic;
  for (const Dim &dim : dims)
    if (!dim.isStatic())
      dynamic.push_back(getSize(dim));
  return {b.create<tensor::EmptyOp>(getType(element, dims), dynamic), dims};
}

Node Draft::createFill(TypedAttr value, const Dims &dims) {
  Value scalar = b.create<arith::ConstantOp>(value);
  Value empty = createEmpty(value.getType(), dims).value;
  return {b.create<linalg::FillOp>(scalar, empty).getResult(0), dims};
}

SmallVector<AffineExpr> Draft::getLoops(int64_t count) {
  return llvm::to_vector(b.getMultiDimIdentityMap(count).getResults());
}

Node Draft::compute(ArrayRef<Operand> inputs, const Operand &result,
                    int64_t loops, function_ref<Value(ValueRange)> body) {
  Values tensors;
  SmallVector<AffineMap> maps;
  for (const Operand &input : inputs) {
    tensors.push_back(input.node.value);
    maps.push_back(AffineMap::get(loops, 0, input.indices, b.getContext()));
  }
  maps.push_back(AffineMap::get(loops, 0, result.indices, b.getContext()));
  SmallVector<utils::IteratorType> iterators;
  for (int64_t loop = 0; loop < loops; ++loop)
    iterators.push_back(maps.back().isFunctionOfDim(loop)
                            ? utils::IteratorType::parallel
                            : utils::IteratorType::reduction);
  auto op = b.create<linalg::GenericOp>(
      result.node.value.getType(), tensors, result.node.value, maps, iterators,
      [](OpBuilder &, Location, ValueRange) {});
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(op.getBody());
  b.create<linalg::YieldOp>(body(op.getBody()->getArguments()));
  return {op.getResult(0), result.node.dims};
}

Node Draft::map(ArrayRef<Operand> inputs, Type element, const Dims &dims,
                function_ref<Value(ValueRange)> body) {
  return compute(inputs, whole(createEmpty(element, dims)), std::ssize(dims),
                 body);
}

void Draft::nest(function_ref<void()> body) {
  size_t knownNodes = nodes.size();
  size_t knownSizes = sizes.size();
  ++depth;
  body();
  --depth;
  nodes.resize(knownNodes);
  sizes.resize(knownSizes);
}

} // namespace tercet::fuzz
