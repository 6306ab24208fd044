// Vulkan's functions, from whichever loader there is.

#ifndef TERCET_BACKENDS_VULKAN_DRIVER_API_H
#define TERCET_BACKENDS_VULKAN_DRIVER_API_H

#include "runtime/device/DriverLog.h"

#include "absl/status/status_macros.h"
#include "absl/status/statusor.h"

#include <vulkan/vulkan_core.h>

namespace tercet::vulkan {

#define TERCET_VULKAN_FUNCTIONS(X)                                             \
  X(allocateCommandBuffers, vkAllocateCommandBuffers)                          \
  X(allocateMemory, vkAllocateMemory)                                          \
  X(beginCommands, vkBeginCommandBuffer)                                       \
  X(bindMemory, vkBindBufferMemory)                                            \
  X(bindPipeline, vkCmdBindPipeline)                                           \
  X(copy, vkCmdCopyBuffer)                                                     \
  X(createBuffer, vkCreateBuffer)                                              \
  X(createCache, vkCreatePipelineCache)                                        \
  X(createCommandPool, vkCreateCommandPool)                                    \
  X(createDevice, vkCreateDevice)                                              \
  X(createLayout, vkCreatePipelineLayout)                                      \
  X(createModule, vkCreateShaderModule)                                        \
  X(createPipelines, vkCreateComputePipelines)                                 \
  X(createSemaphore, vkCreateSemaphore)                                        \
  X(destroyBuffer, vkDestroyBuffer)                                            \
  X(destroyCache, vkDestroyPipelineCache)                                      \
  X(destroyCommandPool, vkDestroyCommandPool)                                  \
  X(destroyDevice, vkDestroyDevice)                                            \
  X(destroyLayout, vkDestroyPipelineLayout)                                    \
  X(destroyModule, vkDestroyShaderModule)                                      \
  X(destroyPipeline, vkDestroyPipeline)                                        \
  X(destroySemaphore, vkDestroySemaphore)                                      \
  X(dispatch, vkCmdDispatch)                                                   \
  X(dispatchIndirectly, vkCmdDispatchIndirect)                                 \
  X(endCommands, vkEndCommandBuffer)                                           \
  X(freeCommandBuffers, vkFreeCommandBuffers)                                  \
  X(freeMemory, vkFreeMemory)                                                  \
  X(getAddress, vkGetBufferDeviceAddress)                                      \
  X(getCacheData, vkGetPipelineCacheData)                                      \
  X(getFeatures, vkGetPhysicalDeviceFeatures2)                                 \
  X(getMemoryProperties, vkGetPhysicalDeviceMemoryProperties)                  \
  X(getMemoryRequirements, vkGetBufferMemoryRequirements)                      \
  X(getProperties, vkGetPhysicalDeviceProperties2)                             \
  X(getQueue, vkGetDeviceQueue)                                                \
  X(listDevices, vkEnumeratePhysicalDevices)                                   \
  X(listExtensions, vkEnumerateDeviceExtensionProperties)                      \
  X(listQueueFamilies, vkGetPhysicalDeviceQueueFamilyProperties)               \
  X(mapMemory, vkMapMemory)                                                    \
  X(pushConstants, vkCmdPushConstants)                                         \
  X(separate, vkCmdPipelineBarrier)                                            \
  X(submit, vkQueueSubmit)                                                     \
  X(waitForIdle, vkDeviceWaitIdle)                                             \
  X(waitForSemaphores, vkWaitSemaphores)

/// An instance, which is never destroyed.
class Api {
public:
  /// A function that gives a status in place of a result, so that none goes
  /// unchecked.
  template <typename Address>
  struct Function;
  template <typename Result, typename... Parameters>
  struct Function<Result (*)(Parameters...)> {
    auto operator()(Parameters... arguments) const {
      logDriverCall(name);
      if constexpr (std::is_same_v<Result, VkResult>)
        return explain(address(arguments...), name);
      else
        return address(arguments...);
    }

    const char *name = nullptr;
    Result (*address)(Parameters...) = nullptr;
  };

  /// Heeds TERCET_VULKAN_LOADER and TERCET_VULKAN_VALIDATE.
  static absl::StatusOr<const Api *> open();

  /// An error for what the validation layer has said since the last call.
  static absl::Status takeComplaints();

  VkInstance instance = nullptr;
  bool isValidating = false;
#define TERCET_DECLARE(member, symbol) Function<PFN_##symbol> member;
  TERCET_VULKAN_FUNCTIONS(TERCET_DECLARE)
#undef TERCET_DECLARE
  /// Only for a device that has the extension.
  Function<PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR> listMatrices;

private:
  static absl::Status explain(VkResult result, const char *function);
  template <typename Address>
  bool find(Function<Address> &function, const char *name) const;
  absl::Status createInstance();

  PFN_vkGetInstanceProcAddr getFunction = nullptr;
};

} // namespace tercet::vulkan

#endif // TERCET_BACKENDS_VULKAN_DRIVER_API_H
