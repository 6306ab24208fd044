#ifndef TERCET_BACKENDS_VULKAN_CODEGEN_VULKANBACKEND_H
#define TERCET_BACKENDS_VULKAN_CODEGEN_VULKANBACKEND_H

namespace tercet {
class Backend;
} // namespace tercet

namespace tercet::vulkan {

const Backend *getBackend();

} // namespace tercet::vulkan

#endif // TERCET_BACKENDS_VULKAN_CODEGEN_VULKANBACKEND_H
