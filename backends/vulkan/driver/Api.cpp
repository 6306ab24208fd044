#include "backends/vulkan/driver/Api.h"

#include "runtime/error/Printable.h"

#include "absl/base/no_destructor.h"
#include "absl/strings/str_cat.h"

#include <dlfcn.h>
#include <memory>
#include <mutex>
#include <utility>

namespace tercet::vulkan {
namespace {

struct Complaints {
  std::mutex mutex;
  absl::Status first;
};
absl::NoDestructor<Complaints> complaints;

VkBool32 complain(VkDebugUtilsMessageSeverityFlagBitsEXT,
                  VkDebugUtilsMessageTypeFlagsEXT,
                  const VkDebugUtilsMessengerCallbackDataEXT *data, void *) {
  std::scoped_lock lock(complaints->mutex);
  complaints->first.Update(absl::InternalError(absl::StrCat(
      "Vulkan's validation layer says: ", printable(data->pMessage))));
  return VK_FALSE;
}

} // namespace

absl::Status Api::takeComplaints() {
  std::scoped_lock lock(complaints->mutex);
  return std::exchange(complaints->first, absl::OkStatus());
}

absl::Status Api::explain(VkResult result, const char *function) {
  switch (result) {
  case VK_SUCCESS:
    return absl::OkStatus();
  case VK_ERROR_OUT_OF_DEVICE_MEMORY:
    return absl::ResourceExhaustedError("the GPU has no memory left");
  case VK_ERROR_OUT_OF_HOST_MEMORY:
    return absl::ResourceExhaustedError("the Vulkan driver has no memory left");
  case VK_ERROR_DEVICE_LOST:
    return absl::InternalError("the Vulkan device was lost, as when it is "
                               "reset or a kernel runs for too "
                               "long; open it again");
  case VK_ERROR_INCOMPATIBLE_DRIVER:
    return absl::NotFoundError(
        "the Vulkan loader finds no driver; install one");
  case VK_ERROR_LAYER_NOT_PRESENT:
    return absl::NotFoundError(
        "TERCET_VULKAN_VALIDATE is set, but there is no validation layer");
  default:
    return absl::InternalError(
        absl::StrCat(function, " failed with code ", result));
  }
}

template <typename Address>
bool Api::find(Function<Address> &function, const char *name) const {
  function = {name, reinterpret_cast<Address>(getFunction(instance, name))};
  return function.address;
}

absl::Status Api::createInstance() {
  const char *layer = "VK_LAYER_KHRONOS_validation";
  const char *extensions[] = {VK_EXT_DEBUG_UTILS_EXTENSION_NAME,
                              VK_EXT_LAYER_SETTINGS_EXTENSION_NAME};
  VkBool32 yes = VK_TRUE, no = VK_FALSE;
  VkLayerSettingEXT settings[] = {
      {layer, "validate_sync", VK_LAYER_SETTING_TYPE_BOOL32_EXT, 1, &yes},
      {layer, "check_shaders_caching", VK_LAYER_SETTING_TYPE_BOOL32_EXT, 1,
       &no}};
  VkLayerSettingsCreateInfoEXT layerSettings{
      .sType = VK_STRUCTURE_TYPE_LAYER_SETTINGS_CREATE_INFO_EXT,
      .settingCount = std::size(settings),
      .pSettings = settings};
  VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                .pEngineName = "Tercet",
                                .apiVersion = VK_API_VERSION_1_3};
  VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                            .pNext = isValidating ? &layerSettings : nullptr,
                            .pApplicationInfo = &application,
                            .enabledLayerCount = isValidating,
                            .ppEnabledLayerNames = &layer,
                            .enabledExtensionCount = isValidating ? 2U : 0U,
                            .ppEnabledExtensionNames = extensions};
  Function<PFN_vkCreateInstance> create;
  if (!find(create, "vkCreateInstance"))
    return absl::FailedPreconditionError(
        "the Vulkan loader lacks vkCreateInstance");
  ABSL_RETURN_IF_ERROR(create(&info, nullptr, &instance));

  Function<PFN_vkCreateDebugUtilsMessengerEXT> listen;
  if (!isValidating || !find(listen, "vkCreateDebugUtilsMessengerEXT"))
    return absl::OkStatus();
  VkDebugUtilsMessengerCreateInfoEXT listener{
      .sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
      .messageSeverity = VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT |
                         VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
      .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT,
      .pfnUserCallback = complain};
  VkDebugUtilsMessengerEXT messenger = nullptr;
  return listen(instance, &listener, nullptr, &messenger);
}

absl::StatusOr<const Api *> Api::open() {
  const char *loader = std::getenv("TERCET_VULKAN_LOADER");
  void *handle = dlopen(loader && *loader ? loader : "libvulkan.so.1",
                        RTLD_NOW | RTLD_LOCAL);
  auto api = std::make_unique<Api>();
  if (handle)
    api->getFunction = reinterpret_cast<PFN_vkGetInstanceProcAddr>(
        dlsym(handle, "vkGetInstanceProcAddr"));
  if (!api->getFunction)
    return absl::NotFoundError("there is no Vulkan loader: " +
                               printable(dlerror()));
  const char *validate = std::getenv("TERCET_VULKAN_VALIDATE");
  api->isValidating = validate && std::string_view(validate) == "1";
  ABSL_RETURN_IF_ERROR(api->createInstance());

#define TERCET_FIND(member, symbol)                                            \
  if (!api->find(api->member, #symbol))                                        \
    return absl::FailedPreconditionError(                                      \
        "the Vulkan loader is too old: it lacks " #symbol);
  TERCET_VULKAN_FUNCTIONS(TERCET_FIND)
  api->find(api->listMatrices,
            "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR");
  return api.release();
}

} // namespace tercet::vulkan
