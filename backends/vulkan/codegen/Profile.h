#ifndef TERCET_BACKENDS_VULKAN_CODEGEN_PROFILE_H
#define TERCET_BACKENDS_VULKAN_CODEGEN_PROFILE_H

#include "backends/vulkan/abi/Features.h"
#include "backends/vulkan/codegen/ir/Dialect.h"

namespace tercet::vulkan {

/// What code may assume of its device, beyond what it cannot do without.
struct Profile {
  /// From `portable`, `local`, `local:ORDINAL` or a comma list of features.
  static mlir::FailureOr<Profile> parse(mlir::MLIRContext &context,
                                        llvm::StringRef text);

  /// The same, but for the features that `kernel` has no use for.
  Profile narrowTo(mlir::Operation *kernel) const;

  bool hasHalves() const {
    return llvm::all_of(kHalfFeatures,
                        [&](const char *each) { return has(each); });
  }
  bool has(std::string_view feature) const {
    return features.contains(feature);
  }
  /// The features that code with this descriptor needs.
  std::array<std::string, 2> getFeatures(CooperativeAttr matrix) const;

  Features features;
  int64_t subgroupSize = 0;
  /// Those that Tercet can use, the largest first.
  llvm::SmallVector<CooperativeAttr> matrices;
};

struct Variant {
  std::string name;
  /// As `Profile::parse` takes it.
  std::string profile;
};
/// What an artifact holds by default, the most demanding first.
std::vector<Variant> listVariants();

} // namespace tercet::vulkan

#endif // TERCET_BACKENDS_VULKAN_CODEGEN_PROFILE_H
