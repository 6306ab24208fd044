// Stands for the loader that REAL_LOADER names. The function that
// FAILING_FUNCTION names gives the result FAILING_RESULT, and each submission
// is logged. With KEEPS_SUBNORMALS set, the device says that it can.

#include <cstdio>
#include <cstdlib>
#include <dlfcn.h>
#include <string_view>
#include <vulkan/vulkan_core.h>

static PFN_vkQueueSubmit realSubmit;
static PFN_vkGetPhysicalDeviceProperties2 realGetProperties;

static VkResult fail() {
  return static_cast<VkResult>(std::atoi(std::getenv("FAILING_RESULT")));
}

static VkResult submit(VkQueue queue, uint32_t count, const VkSubmitInfo *infos,
                       VkFence fence) {
  std::fputs("submission\n", stdout);
  return realSubmit(queue, count, infos, fence);
}

static void getProperties(VkPhysicalDevice device,
                          VkPhysicalDeviceProperties2 *properties) {
  realGetProperties(device, properties);
  for (auto *next = static_cast<VkBaseOutStructure *>(properties->pNext); next;
       next = next->pNext)
    if (next->sType ==
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES) {
      auto &is = *reinterpret_cast<VkPhysicalDeviceVulkan12Properties *>(next);
      is.denormBehaviorIndependence = VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL;
      is.shaderDenormPreserveFloat16 = is.shaderDenormPreserveFloat32 =
          is.shaderDenormPreserveFloat64 = VK_TRUE;
    }
}

extern "C" PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance,
                                                    const char *name) {
  static auto real = reinterpret_cast<PFN_vkGetInstanceProcAddr>(dlsym(
      dlopen(std::getenv("REAL_LOADER"), RTLD_NOW), "vkGetInstanceProcAddr"));
  if (name == std::string_view(std::getenv("FAILING_FUNCTION")))
    return reinterpret_cast<PFN_vkVoidFunction>(fail);
  if (name == std::string_view("vkGetPhysicalDeviceProperties2") &&
      std::getenv("KEEPS_SUBNORMALS")) {
    realGetProperties = reinterpret_cast<PFN_vkGetPhysicalDeviceProperties2>(
        real(instance, name));
    return reinterpret_cast<PFN_vkVoidFunction>(getProperties);
  }
  if (name != std::string_view("vkQueueSubmit"))
    return real(instance, name);
  realSubmit = reinterpret_cast<PFN_vkQueueSubmit>(real(instance, name));
  return reinterpret_cast<PFN_vkVoidFunction>(submit);
}
