// The names of what an executable may need of a device. Artifacts and
// `--vulkan` hold them. Where Vulkan has a name, it is that.

#ifndef TERCET_BACKENDS_VULKAN_ABI_FEATURES_H
#define TERCET_BACKENDS_VULKAN_ABI_FEATURES_H

#include <array>
#include <set>
#include <string>
#include <string_view>

namespace tercet::vulkan {

using Features = std::set<std::string, std::less<>>;

/// What every executable needs, beside Vulkan 1.3.
inline constexpr std::array kBasicFeatures = {
    "maxComputeWorkGroupInvocations=256", "shaderInt64",
    "shaderRoundingModeRTEFloat32", "shaderSignedZeroInfNanPreserveFloat32",
    "subgroupShuffle"};
/// What one that computes in f64 needs.
inline constexpr std::array kDoubleFeatures = {
    "shaderFloat64", "shaderRoundingModeRTEFloat64",
    "shaderSignedZeroInfNanPreserveFloat64"};
/// What one that has the device convert f16 needs.
inline constexpr std::array kHalfFeatures = {
    "shaderDenormPreserveFloat16", "shaderFloat16",
    "shaderRoundingModeRTEFloat16", "shaderSignedZeroInfNanPreserveFloat16"};

inline constexpr char kStorage8[] = "storageBuffer8BitAccess";
inline constexpr char kStorage16[] = "storageBuffer16BitAccess";
inline constexpr char kSubnormal32[] = "shaderDenormPreserveFloat32";
inline constexpr char kSubnormal64[] = "shaderDenormPreserveFloat64";

/// A number follows.
inline constexpr char kSubgroupSize[] = "subgroupSize=";
/// `f16` or `i8` follows, and then as in `:16x8x16` its M, N and K. The sums
/// are f32 or i32. It includes shaders' use of that type, and 32 KiB of shared
/// memory.
inline constexpr char kCooperativeMatrix[] = "cooperativeMatrix=";

} // namespace tercet::vulkan

#endif // TERCET_BACKENDS_VULKAN_ABI_FEATURES_H
