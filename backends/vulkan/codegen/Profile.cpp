#include "backends/vulkan/codegen/Profile.h"

#include "backends/vulkan/driver/Inventory.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace tercet::vulkan {

static FailureOr<Features> findLocalFeatures(Location nowhere,
                                             StringRef ordinal) {
  const absl::StatusOr<Inventory> &inventory = Inventory::get();
  if (!inventory.ok())
    return emitError(nowhere, "the profile 'local' needs a device: ")
           << std::string(inventory.status().message());
  size_t position = 0;
  if ((!ordinal.empty() && ordinal.getAsInteger(10, position)) ||
      position >= inventory->devices.size())
    return emitError(nowhere, "there is no device vulkan:") << ordinal;
  return inventory->devices[position].features;
}

static CooperativeAttr parseMatrix(MLIRContext &context, StringRef text) {
  mlir::Builder b(&context);
  Type element = text.consume_front("f16:")  ? Type(b.getF16Type())
                 : text.consume_front("i8:") ? b.getI8Type()
                                             : Type();
  int64_t m = 0, n = 0, k = 0;
  if (!element || text.consumeInteger(10, m) || !text.consume_front("x") ||
      text.consumeInteger(10, n) || !text.consume_front("x") ||
      text.getAsInteger(10, k))
    return {};
  return CooperativeAttr::get(&context, element, m, n, k);
}

/// The kernel's tiles must fit shared memory, and its rows be whole words.
static bool isUsable(CooperativeAttr matrix) {
  auto isSide = [](int64_t side) { return side == 8 || side == 16; };
  return isSide(matrix.getM()) && isSide(matrix.getN()) &&
         (isSide(matrix.getK()) ||
          (matrix.getK() == 32 && matrix.getElement().isInteger()));
}

/// False for a feature that is unknown.
static bool add(Profile &profile, MLIRContext &context, StringRef feature) {
  if (feature.consume_front(kSubgroupSize))
    return !feature.getAsInteger(10, profile.subgroupSize) &&
           llvm::isPowerOf2_64(profile.subgroupSize) &&
           profile.subgroupSize > 0;
  if (feature.consume_front(kCooperativeMatrix)) {
    CooperativeAttr matrix = parseMatrix(context, feature);
    if (matrix && isUsable(matrix))
      profile.matrices.push_back(matrix);
    return static_cast<bool>(matrix);
  }
  return llvm::is_contained(kBasicFeatures, feature) ||
         llvm::is_contained(kDoubleFeatures, feature) ||
         llvm::is_contained<StringRef>(
             {kStorage8, kStorage16, kSubnormal32, kSubnormal64}, feature);
}

FailureOr<Profile> Profile::parse(MLIRContext &context, StringRef text) {
  Location nowhere = UnknownLoc::get(&context);
  Profile profile;
  if (auto [name, ordinal] = text.split(':'); name == "local") {
    FailureOr<Features> features = findLocalFeatures(nowhere, ordinal);
    if (failed(features))
      return failure();
    profile.features = *features;
  } else if (text != "portable") {
    for (StringRef feature : llvm::split(text, ','))
      profile.features.emplace(feature);
  }
  for (const std::string &feature : profile.features)
    if (!add(profile, context, feature))
      return emitError(nowhere, "code for vulkan has no profile or feature '")
             << feature
             << "'; give portable, local, or features as docs/vulkan.md lists "
                "them";
  if (!profile.matrices.empty() && profile.subgroupSize == 0)
    return emitError(nowhere,
                     "cooperative matrices need subgroupSize=N as well");
  // A block is four subgroups.
  if (profile.subgroupSize > 64)
    profile.matrices.clear();
  llvm::stable_sort(profile.matrices, [](CooperativeAttr x, CooperativeAttr y) {
    return x.getM() * x.getN() * x.getK() > y.getM() * y.getN() * y.getK();
  });
  return profile;
}

std::array<std::string, 2> Profile::getFeatures(CooperativeAttr matrix) const {
  return {llvm::formatv("{0}{1}:{2}x{3}x{4}", kCooperativeMatrix,
                        matrix.getElement(), matrix.getM(), matrix.getN(),
                        matrix.getK()),
          kSubgroupSize + std::to_string(subgroupSize)};
}

} // namespace tercet::vulkan
