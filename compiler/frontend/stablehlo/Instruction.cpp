#include "compiler/frontend/stablehlo/Instruction.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace tercet::frontend::stablehlo {

bool OpReader::expect(bool holds, const Twine &what) {
  if (!holds && !std::exchange(hasFault, true))
    emitError(op->getLoc()) << op->getName() << " needs " << what;
  return isSound();
}

Attribute OpReader::find(StringRef name) const {
  auto properties =
      op->isRegistered()
          ? nullptr
          : dyn_cast_if_present<DictionaryAttr>(op->getPropertiesAsAttribute());
  for (DictionaryAttr place : {properties, op->getAttrDictionary(),
                               op->getAttrOfType<DictionaryAttr>(kConfigAttr)})
    if (place && place.contains(name))
      return place.get(name);
  return nullptr;
}

StringRef OpReader::getText(StringRef name) const {
  if (auto opaque = dyn_cast_if_present<OpaqueAttr>(find(name)))
    return opaque.getAttrData().rsplit(' ').second;
  auto text = dyn_cast_if_present<StringAttr>(find(name));
  return text ? text.getValue() : "";
}

bool OpReader::getFlag(StringRef name) const {
  auto flag = dyn_cast_if_present<BoolAttr>(find(name));
  return flag && flag.getValue();
}

/// From `kind<field = [1, 2], other = 3>`, which leaves out what is empty or 0.
static std::optional<Integers> readField(StringRef text, StringRef field) {
  for (text = text.split('<').second; text.contains('=');) {
    auto [name, rest] = text.split('=');
    rest = rest.ltrim();
    size_t end =
        rest.consume_front("[") ? rest.find(']') : rest.find_first_of(",>");
    text = rest.substr(end);
    if (name.trim(" \t\r\n,]") != field)
      continue;
    Integers list;
    for (StringRef entry : llvm::split(rest.take_front(end), ','))
      if (!entry.trim().empty() &&
          entry.trim().getAsInteger(10, list.emplace_back()))
        return std::nullopt;
    return list;
  }
  return Integers();
}

Integers OpReader::getList(StringRef name) {
  constexpr int64_t kMostEntries = 1024;
  auto [attribute, field] = name.split('.');
  Attribute found = find(attribute);
  std::optional<Integers> list;
  auto toInteger = [](const APInt &bits) {
    return bits.getBitWidth() == 1 ? bits.getBoolValue()
                                   : bits.sextOrTrunc(64).getSExtValue();
  };
  if (!field.empty()) {
    if (auto opaque = dyn_cast_if_present<OpaqueAttr>(found))
      list = readField(opaque.getAttrData(), field);
  } else if (!found) {
    list.emplace();
  } else if (auto number = dyn_cast<IntegerAttr>(found)) {
    list = {toInteger(number.getValue())};
  } else if (auto array = dyn_cast<DenseI64ArrayAttr>(found)) {
    list.emplace(array.asArrayRef());
  } else if (auto flags = dyn_cast<DenseBoolArrayAttr>(found)) {
    list.emplace(flags.asArrayRef());
  } else if (auto dense = dyn_cast<DenseIntElementsAttr>(found);
             dense && dense.size() <= kMostEntries) {
    list = llvm::map_to_vector(dense, toInteger);
  }
  expect(list.has_value(), "integers for " + name);
  return list.value_or(Integers());
}

Integers OpReader::getIntegers(StringRef name, size_t count, int64_t fallback,
                               int64_t least) {
  Integers list = getList(name);
  auto isInRange = [&](int64_t entry) {
    return entry >= least && entry < int64_t{1} << 48;
  };
  if (list.empty() ||
      !expect(list.size() == count && llvm::all_of(list, isInRange),
              Twine(count) + " entries of at least " + Twine(least) + " for " +
                  name))
    list.assign(count, fallback);
  return list;
}

Loops OpReader::toDimensions(ArrayRef<int64_t> list, unsigned rank,
                             const Twine &what) {
  Loops dimensions;
  for (int64_t entry : list)
    if (expect(entry >= 0 && entry < rank &&
                   !llvm::is_contained(dimensions, entry),
               "distinct dimensions below " + Twine(rank) + " for " + what))
      dimensions.push_back(entry);
  return dimensions;
}

Loops OpReader::getDimensions(StringRef name, unsigned rank) {
  return toDimensions(getList(name), rank, name);
}

unsigned OpReader::getDimension(StringRef name, unsigned rank) {
  int64_t given = getInteger(name, 0, -int64_t{rank});
  Loops one = toDimensions(given < 0 ? given + rank : given, rank, name);
  return one.empty() ? 0 : one[0];
}

Exprs Instruction::getResultShape() {
  return expect(getResultType().hasStaticShape(), "a result of static shape")
             ? toExprs(getResultType().getShape())
             : Exprs(getResultType().getRank(), 0);
}

Exprs Instruction::readIntegers(unsigned operand, size_t count) {
  const Tensor &tensor = operands[operand];
  FailureOr<Exprs> read = failure();
  if (expect(isIndexType(tensor.type) &&
                 builder.sizes.simplify(symbolic::product(tensor.shape)) ==
                     static_cast<int64_t>(count),
             Twine(count) + " integers for operand " + Twine(operand)))
    read = builder.readIntegers(tensor, "an operand");
  hasFault |= failed(read);
  return read.value_or(Exprs(count, 0));
}

Exprs Instruction::readSizes(unsigned operand, size_t count) {
  Exprs sizes = readIntegers(operand, count);
  for (const Expr &size : sizes)
    require(lessEqual(0, size), "a size is {}", size);
  return builder.sizes.simplify(sizes);
}

bool Instruction::require(const Expr &condition, StringRef message,
                          ArrayRef<Expr> values) {
  hasFault =
      hasFault || failed(builder.sizes.require(condition, message, values));
  return isSound();
}

bool Instruction::requireShape(const Tensor &tensor, ArrayRef<Expr> shape,
                               const Twine &what) {
  expect(tensor.getRank() == shape.size(),
         "rank " + Twine(shape.size()) + " for " + what);
  for (auto [axis, size] : llvm::enumerate(shape))
    hasFault = hasFault || failed(builder.sizes.requireEqual(
                               tensor.shape[axis], size,
                               "size " + Twine(axis) + " of " + what));
  return isSound();
}

LogicalResult Instruction::yield(const FailureOr<Tensor> &result) {
  if (failed(result))
    return failure();
  results.push_back(*result);
  return success();
}

Loops listOthers(unsigned rank, ArrayRef<unsigned> some,
                 ArrayRef<unsigned> more) {
  Loops others = loopRange(0, rank);
  llvm::erase_if(others, [&](unsigned each) {
    return llvm::is_contained(some, each) || llvm::is_contained(more, each);
  });
  return others;
}

} // namespace tercet::frontend::stablehlo
