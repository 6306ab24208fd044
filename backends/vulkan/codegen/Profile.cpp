#include "backends/vulkan/codegen/Profile.h"

#include "backends/vulkan/driver/Inventory.h"
#include "compiler/ir/Program.h"

#include "mlir/IR/TypeUtilities.h"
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
  const PhysicalDevice &device = inventory->devices[position];
  Features features = device.features;
  std::erase_if(features, [](const std::string &feature) {
    return feature.starts_with(kSubgroupSize);
  });
  features.insert(kSubgroupSize + std::to_string(device.subgroupSize));
  return features;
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
         llvm::is_contained(kHalfFeatures, feature) ||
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
             << "'; give all, portable, local, or features as docs/vulkan.md "
                "lists "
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

Profile Profile::narrowTo(Operation *kernel) const {
  bool writesNarrow = false, hasHalf = false, hasFloat = false,
       hasDouble = false;
  auto note = [&](TypeRange types) {
    for (Type type : types) {
      Type element = getElementTypeOrSelf(type);
      hasHalf |= element.isF16();
      hasFloat |= isa<FloatType>(element);
      hasDouble |= element.isF64();
    }
  };
  kernel->walk([&](Operation *op) {
    note(op->getOperandTypes());
    note(op->getResultTypes());
    writesNarrow |= llvm::any_of(op->getResultTypes(), [](Type type) {
      return isa<TensorType>(type) &&
             getStorageBits(getElementTypeOrSelf(type)) < 32;
    });
  });
  Profile narrow = *this;
  std::erase_if(narrow.features, [&](const std::string &feature) {
    bool isUsed = feature == kStorage8 || feature == kStorage16 ? writesNarrow
                  : feature == kSubnormal32                     ? hasFloat
                  : feature == kSubnormal64
                      ? hasDouble
                      : hasHalf && llvm::is_contained(kHalfFeatures, feature);
    return !isUsed;
  });
  return narrow;
}

std::vector<Variant> listVariants() {
  std::string narrow = llvm::join_items(',', kStorage8, kStorage16);
  std::string halves = narrow;
  for (const char *feature : kHalfFeatures)
    halves = llvm::join_items(',', halves, feature);
  std::string subnormals =
      llvm::join_items(',', halves, kSubnormal32, kSubnormal64);
  auto add = [](StringRef base, int subgroup, StringRef f16, StringRef i8) {
    return llvm::formatv("{0},{1}{2},{3}f16:{4},{3}i8:{5}", base, kSubgroupSize,
                         subgroup, kCooperativeMatrix, f16, i8)
        .str();
  };
  // The matrices are those of AMD's, NVIDIA's and Intel's GPUs, and lavapipe's.
  return {
      {"matrices-32-subnormals", add(subnormals, 32, "16x16x16", "16x16x16")},
      {"matrices-32", add(halves, 32, "16x16x16", "16x16x32")},
      {"matrices-16-subnormals", add(subnormals, 16, "8x16x16", "8x16x32")},
      {"matrices-8", add(narrow, 8, "8x8x8", "8x8x8")},
      {"subnormals", subnormals},
      {"halves", halves},
      {"narrow-stores", narrow},
      {"portable", "portable"}};
}

std::array<std::string, 2> Profile::getFeatures(CooperativeAttr matrix) const {
  return {llvm::formatv("{0}{1}:{2}x{3}x{4}", kCooperativeMatrix,
                        matrix.getElement(), matrix.getM(), matrix.getN(),
                        matrix.getK()),
          kSubgroupSize + std::to_string(subgroupSize)};
}

} // namespace tercet::vulkan
