#include "compiler/ir/Parameters.h"

#include "compiler/ir/Ops.h"

#include "mlir/IR/DialectResourceBlobManager.h"

#include <mutex>

using namespace mlir;

namespace tercet {

namespace {

/// A lazy parameter is a dense resource without a blob, which upstream's
/// folders know to leave alone. This table, one for each context, has its
/// recipe.
struct LazyParameters : DialectInterface::Base<LazyParameters> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(LazyParameters)
  explicit LazyParameters(Dialect *dialect) : Base(dialect) {}

  static LazyParameters &get(MLIRContext *context) {
    static std::mutex adding;
    std::scoped_lock lock(adding);
    Dialect *dialect = context->getOrLoadDialect<TercetDialect>();
    if (auto *table = dialect->getRegisteredInterface<LazyParameters>())
      return *table;
    return dialect->addInterface<LazyParameters>();
  }

  /// By resource, which a reshaped constant shares. Only the pass over the
  /// entry function uses these, and later the thread that writes the artifact.
  std::map<const void *, std::function<Bytes()>> recipes;
  DenseMap<Attribute, ElementsAttr> byKey;
  std::pair<const void *, Bytes> kept;
};

const void *getResource(ElementsAttr constant) {
  auto resource = dyn_cast<DenseResourceElementsAttr>(constant);
  return resource ? resource.getRawHandle().getResource() : nullptr;
}

} // namespace

Bytes Bytes::own(std::vector<char> bytes) {
  auto owner = std::make_shared<std::vector<char>>(std::move(bytes));
  return {*owner, owner};
}

ElementsAttr createLazyParameter(ShapedType type, const Twine &name,
                                 std::function<Bytes()> compute) {
  LazyParameters &table = LazyParameters::get(type.getContext());
  ElementsAttr constant = DenseResourceElementsAttr::get(
      type, DenseResourceElementsHandle::getManagerInterface(type.getContext())
                .insert((name + "." + Twine(table.recipes.size())).str()));
  table.recipes[getResource(constant)] = std::move(compute);
  return constant;
}

ElementsAttr getLazyParameter(Attribute key, ShapedType type, const Twine &name,
                              std::function<Bytes()> compute) {
  ElementsAttr &known = LazyParameters::get(type.getContext()).byKey[key];
  if (!known)
    known = createLazyParameter(type, name, std::move(compute));
  return known;
}

bool isLazy(ElementsAttr constant) {
  return getResource(constant) && LazyParameters::get(constant.getContext())
                                      .recipes.contains(getResource(constant));
}

Bytes computeLazy(ElementsAttr constant, bool keeps) {
  LazyParameters &table = LazyParameters::get(constant.getContext());
  const void *resource = getResource(constant);
  if (table.kept.first == resource)
    return table.kept.second;
  if (keeps)
    table.kept = {};
  Bytes bytes = table.recipes.at(resource)();
  if (keeps)
    table.kept = {resource, bytes};
  return bytes;
}

} // namespace tercet
