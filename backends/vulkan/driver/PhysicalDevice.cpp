#include "backends/vulkan/driver/PhysicalDevice.h"

#include "runtime/error/Printable.h"

#include "absl/strings/str_cat.h"

#include <algorithm>
#include <vector>

namespace tercet::vulkan {
namespace {

struct PropertyChain {
  PropertyChain(const Api &api, VkPhysicalDevice handle) {
    api.getProperties(handle, &v10);
    if (v10.properties.apiVersion < VK_API_VERSION_1_3)
      return;
    v10.pNext = &v11;
    v11.pNext = &v12;
    v12.pNext = &v13;
    api.getProperties(handle, &v10);
  }

  VkPhysicalDeviceProperties2 v10{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2};
  VkPhysicalDeviceVulkan11Properties v11{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES};
  VkPhysicalDeviceVulkan12Properties v12{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES};
  VkPhysicalDeviceVulkan13Properties v13{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_PROPERTIES};
};

absl::StatusOr<bool> hasExtension(const Api &api, VkPhysicalDevice handle,
                                  std::string_view name) {
  uint32_t count = 0;
  ABSL_RETURN_IF_ERROR(api.listExtensions(handle, nullptr, &count, nullptr));
  std::vector<VkExtensionProperties> extensions(count);
  ABSL_RETURN_IF_ERROR(
      api.listExtensions(handle, nullptr, &count, extensions.data()));
  return std::ranges::any_of(extensions, [&](const auto &extension) {
    return extension.extensionName == name;
  });
}

Features nameFeatures(const FeatureChain &has, const PropertyChain &is) {
  const VkPhysicalDeviceLimits &limits = is.v10.properties.limits;
  std::pair<const char *, bool> all[] = {
      {kBasicFeatures[0], limits.maxComputeWorkGroupInvocations >= 256 &&
                              limits.maxComputeWorkGroupSize[0] >= 256},
      {kBasicFeatures[1], has.v10.features.shaderInt64},
      {kBasicFeatures[2], is.v12.shaderRoundingModeRTEFloat32},
      {kBasicFeatures[3], is.v12.shaderSignedZeroInfNanPreserveFloat32},
      {kBasicFeatures[4],
       is.v11.subgroupSupportedOperations & VK_SUBGROUP_FEATURE_SHUFFLE_BIT},
      {kDoubleFeatures[0], has.v10.features.shaderFloat64},
      {kDoubleFeatures[1], is.v12.shaderRoundingModeRTEFloat64},
      {kDoubleFeatures[2], is.v12.shaderSignedZeroInfNanPreserveFloat64},
      // Code asks for it whatever it asks for f32.
      {kHalfFeatures[0], is.v12.shaderDenormPreserveFloat16 &&
                             is.v12.denormBehaviorIndependence !=
                                 VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE},
      {kHalfFeatures[1], has.v12.shaderFloat16},
      {kHalfFeatures[2], is.v12.shaderRoundingModeRTEFloat16},
      {kHalfFeatures[3], is.v12.shaderSignedZeroInfNanPreserveFloat16},
      {kStorage8, has.v12.storageBuffer8BitAccess},
      {kStorage16, has.v11.storageBuffer16BitAccess},
      {kSubnormal32, is.v12.shaderDenormPreserveFloat32},
      {kSubnormal64, is.v12.shaderDenormPreserveFloat64}};
  Features features = {absl::StrCat(kSubgroupSize, is.v11.subgroupSize)};
  for (auto [name, isThere] : all)
    if (isThere)
      features.insert(name);
  return features;
}

absl::Status addMatrices(const Api &api, const FeatureChain &has,
                         PhysicalDevice &device) {
  uint32_t count = 0;
  ABSL_RETURN_IF_ERROR(api.listMatrices(device.handle, &count, nullptr));
  std::vector<VkCooperativeMatrixPropertiesKHR> matrices(
      count, {VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR});
  ABSL_RETURN_IF_ERROR(
      api.listMatrices(device.handle, &count, matrices.data()));
  for (const VkCooperativeMatrixPropertiesKHR &matrix : matrices) {
    auto multiplies = [&](VkComponentTypeKHR factor, VkComponentTypeKHR sum) {
      return matrix.AType == factor && matrix.BType == factor &&
             matrix.CType == sum && matrix.ResultType == sum &&
             matrix.scope == VK_SCOPE_SUBGROUP_KHR &&
             !matrix.saturatingAccumulation;
    };
    bool isHalf =
        has.v12.shaderFloat16 && multiplies(VK_COMPONENT_TYPE_FLOAT16_KHR,
                                            VK_COMPONENT_TYPE_FLOAT32_KHR);
    if (isHalf ||
        (has.v12.shaderInt8 &&
         multiplies(VK_COMPONENT_TYPE_SINT8_KHR, VK_COMPONENT_TYPE_SINT32_KHR)))
      device.features.insert(absl::StrCat(
          kCooperativeMatrix, isHalf ? "f16:" : "i8:", matrix.MSize, "x",
          matrix.NSize, "x", matrix.KSize));
  }
  return absl::OkStatus();
}

/// Core Vulkan does not tell, but NVIDIA's, AMD's and Arm's extensions do.
absl::StatusOr<uint32_t> countMultiprocessors(const Api &api,
                                              VkPhysicalDevice handle,
                                              VkPhysicalDeviceType type) {
  VkPhysicalDeviceShaderSMBuiltinsPropertiesNV nvidia{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV};
  VkPhysicalDeviceShaderCoreProperties2AMD amd{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_2_AMD};
  VkPhysicalDeviceShaderCoreBuiltinsPropertiesARM arm{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_BUILTINS_PROPERTIES_ARM};
  struct Source {
    const char *extension;
    void *properties;
    const uint32_t &count;
  };
  for (const Source &source :
       {Source{VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME, &nvidia,
               nvidia.shaderSMCount},
        Source{VK_AMD_SHADER_CORE_PROPERTIES_2_EXTENSION_NAME, &amd,
               amd.activeComputeUnitCount},
        Source{VK_ARM_SHADER_CORE_BUILTINS_EXTENSION_NAME, &arm,
               arm.shaderCoreCount}}) {
    ABSL_ASSIGN_OR_RETURN(bool isThere,
                          hasExtension(api, handle, source.extension));
    if (!isThere)
      continue;
    VkPhysicalDeviceProperties2 all{
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, source.properties};
    api.getProperties(handle, &all);
    return source.count;
  }
  constexpr uint32_t kOfCard = 32, kOfOther = 8;
  return type == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU ? kOfCard : kOfOther;
}

std::optional<uint32_t> findComputeFamily(const Api &api,
                                          VkPhysicalDevice handle) {
  uint32_t count = 0;
  api.listQueueFamilies(handle, &count, nullptr);
  std::vector<VkQueueFamilyProperties> families(count);
  api.listQueueFamilies(handle, &count, families.data());
  // Work on a queue without graphics does not hold up the display.
  for (VkQueueFlags shunned : {+VK_QUEUE_GRAPHICS_BIT, 0})
    for (uint32_t family = 0; family < count; ++family)
      if ((families[family].queueFlags & (VK_QUEUE_COMPUTE_BIT | shunned)) ==
          VK_QUEUE_COMPUTE_BIT)
        return family;
  return std::nullopt;
}

/// Left to choose for full subgroups, a driver takes its widest, where each
/// thread has the fewest registers. Narrower than 16, a GPU idles.
void addSubgroupSizes(const PropertyChain &is, PhysicalDevice &device) {
  constexpr uint32_t kBest = 16, kMostThreads = 256;
  device.choosesSubgroupSize =
      (is.v13.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) &&
      kMostThreads / is.v11.subgroupSize <= is.v13.maxComputeWorkgroupSubgroups;
  device.subgroupSize = is.v11.subgroupSize;
  for (uint32_t size = is.v13.maxSubgroupSize;
       device.choosesSubgroupSize &&
       size >= std::max(is.v13.minSubgroupSize, 1U) &&
       kMostThreads / size <= is.v13.maxComputeWorkgroupSubgroups;
       size /= 2) {
    device.features.insert(absl::StrCat(kSubgroupSize, size));
    if (size >= kBest)
      device.subgroupSize = size;
  }
}

} // namespace

FeatureChain::FeatureChain(bool hasMatrices) {
  v10.pNext = &v11;
  v11.pNext = &v12;
  v12.pNext = &v13;
  v13.pNext = hasMatrices ? &matrices : nullptr;
}

absl::StatusOr<PhysicalDevice>
PhysicalDevice::examine(const Api &api, VkPhysicalDevice handle) {
  PropertyChain is(api, handle);
  const VkPhysicalDeviceProperties &basics = is.v10.properties;
  std::string name = printable(basics.deviceName);
  std::optional<uint32_t> family = findComputeFamily(api, handle);
  if (basics.apiVersion < VK_API_VERSION_1_3 || !family)
    return absl::FailedPreconditionError(name +
                                         " cannot compute with Vulkan 1.3");
  if (is.v12.driverID == VK_DRIVER_ID_MESA_LLVMPIPE &&
      basics.driverVersion < VK_MAKE_API_VERSION(0, 26, 2, 0))
    return absl::FailedPreconditionError(
        name + " is from before Mesa 26.2, and would cut long loops short");

  PhysicalDevice device{
      .handle = handle,
      .type = basics.deviceType,
      .queueFamily = *family,
      .maxGroups = basics.limits.maxComputeWorkGroupCount[0],
      .maxAllocation =
          std::min(is.v11.maxMemoryAllocationSize, is.v13.maxBufferSize)};
  api.getMemoryProperties(handle, &device.memory);
  ABSL_ASSIGN_OR_RETURN(
      device.hasMatrices,
      hasExtension(api, handle, VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME));
  ABSL_ASSIGN_OR_RETURN(device.multiprocessors,
                        countMultiprocessors(api, handle, device.type));
  FeatureChain has(device.hasMatrices);
  api.getFeatures(handle, &has.v10);
  device.features = nameFeatures(has, is);
  addSubgroupSizes(is, device);
  device.description = absl::StrCat(
      name, ", subgroups of ", device.subgroupSize,
      basics.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU ? ", a software driver"
                                                       : "");
  if (has.matrices.cooperativeMatrix && api.listMatrices.address &&
      basics.limits.maxComputeSharedMemorySize >= 32 << 10)
    ABSL_RETURN_IF_ERROR(addMatrices(api, has, device));
  return device;
}

absl::StatusOr<VkDevice> PhysicalDevice::open(const Api &api) const {
  FeatureChain has(hasMatrices), wanted(hasMatrices);
  api.getFeatures(handle, &has.v10);
  wanted.v10.features.shaderInt64 = has.v10.features.shaderInt64;
  wanted.v10.features.shaderFloat64 = has.v10.features.shaderFloat64;
  wanted.v11.storageBuffer16BitAccess = has.v11.storageBuffer16BitAccess;
  wanted.v12.storageBuffer8BitAccess = has.v12.storageBuffer8BitAccess;
  wanted.v12.shaderFloat16 = has.v12.shaderFloat16;
  wanted.v12.shaderInt8 = has.v12.shaderInt8;
  wanted.matrices.cooperativeMatrix = has.matrices.cooperativeMatrix;
  // Vulkan 1.3 promises these.
  wanted.v12.bufferDeviceAddress = VK_TRUE;
  wanted.v12.timelineSemaphore = VK_TRUE;
  wanted.v12.vulkanMemoryModel = VK_TRUE;
  wanted.v12.vulkanMemoryModelDeviceScope = VK_TRUE;
  wanted.v13.computeFullSubgroups = VK_TRUE;
  wanted.v13.shaderIntegerDotProduct = VK_TRUE;
  wanted.v13.subgroupSizeControl = VK_TRUE;

  float priority = 1;
  VkDeviceQueueCreateInfo queue{.sType =
                                    VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                .queueFamilyIndex = queueFamily,
                                .queueCount = 1,
                                .pQueuePriorities = &priority};
  const char *extension = VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME;
  VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                          .pNext = &wanted.v10,
                          .queueCreateInfoCount = 1,
                          .pQueueCreateInfos = &queue,
                          .enabledExtensionCount = hasMatrices,
                          .ppEnabledExtensionNames = &extension};
  VkDevice device = nullptr;
  ABSL_RETURN_IF_ERROR(api.createDevice(handle, &info, nullptr, &device));
  return device;
}

} // namespace tercet::vulkan
