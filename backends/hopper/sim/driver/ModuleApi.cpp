// Modules, and the functions in them.

#include "backends/hopper/sim/driver/Driver.h"
#include "backends/hopper/sim/instructions/Linker.h"

#include <cstring>

using namespace tercet::sim;

static void checkIsPtx(std::string_view image) {
  for (std::string_view magic : {"\177ELF", "\x50\xED\x55\xBA"})
    if (image.starts_with(magic))
      fail(CUDA_ERROR_NO_BINARY_FOR_GPU,
           "the simulator runs PTX, and no cubin or fatbin");
}

static void initialize(const ptx::Variable &variable, const Globals &globals,
                       char *bytes) {
  Type type = getType(variable);
  if (variable.initializer.size() > variable.count)
    failPtx(variable.line, "the initialiser is too long");
  std::fill_n(bytes, countBytes(variable), 0);
  for (const ptx::Operand &value : variable.initializer) {
    if (!value.parts.empty() ||
        (!value.name.empty() && !globals.contains(value.name)))
      failPtx(variable.line, "such an initialiser is not modelled");
    uint64_t bits = value.name.empty() ? toBits(value, type)
                                       : globals.at(value.name) + value.number;
    std::memcpy(bytes, &bits, type.getBytes());
    bytes += type.getBytes();
  }
}

static void load(Driver &driver, CUmodule handle, const ptx::Module &source) {
  if (source.target.starts_with("sm_1") || source.target > "sm_90a")
    fail(CUDA_ERROR_INVALID_PTX, "Hopper cannot run PTX for ", source.target);
  Module &module = driver.modules.get(handle);
  Globals globals;
  for (const auto &[name, variable] : source.variables)
    if (variable.space == "global" || variable.space == "const") {
      if (variable.count == 0)
        failPtx(variable.line, name, " has no size");
      globals[name] = driver
                          .allocate(countBytes(variable),
                                    driver.getCurrent().device, handle)
                          .address;
      module.globals[name] = {globals[name], countBytes(variable)};
    }
  for (const auto &[name, address] : globals)
    initialize(source.variables.at(name), globals,
               driver.memory.locate(address, 1));
  for (const auto &[name, function] : source.functions)
    if (function.isEntry) {
      auto kernel =
          std::make_shared<Kernel>(Linker::link(source, name, globals));
      module.functions[name] = driver.functions.add(
          {module.context, kernel,
           kDefaultShared -
               std::min(kernel->staticSharedBytes, kDefaultShared)});
    }
}

static void unload(Driver &driver, CUmodule handle) {
  for (const auto &[name, function] : driver.modules.get(handle).functions)
    driver.functions.remove(function);
  driver.memory.freeAll(handle);
  driver.modules.remove(handle);
}

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
  return call([&](Driver &driver) {
    CUmodule &result = deref(module);
    std::string_view text = &deref(static_cast<const char *>(image));
    driver.getCurrent().checkHealth();
    checkIsPtx(text);
    CUmodule handle = driver.modules.add({driver.getCurrentHandle()});
    try {
      load(driver, handle, ptx::parse(text));
    } catch (...) {
      unload(driver, handle);
      throw;
    }
    result = handle;
  });
}

/// Of the options, only those for the error log mean anything here.
CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned count,
                            CUjit_option *options, void **values) {
  if (count > 0 && (!options || !values))
    return CUDA_ERROR_INVALID_VALUE;
  CUresult result = cuModuleLoadData(module, image);
  auto find = [&](CUjit_option option) {
    CUjit_option *found = std::find(options, options + count, option);
    return found == options + count ? nullptr : values + (found - options);
  };
  void **log = find(CU_JIT_ERROR_LOG_BUFFER),
       **size = find(CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES);
  if (log && *log && size && *size) {
    std::string report = result == CUDA_SUCCESS ? "" : getLastFault().message;
    auto *buffer = static_cast<char *>(*log);
    size_t length = report.copy(buffer, reinterpret_cast<uintptr_t>(*size) - 1);
    buffer[length] = '\0';
    *size = reinterpret_cast<void *>(length);
  }
  return result;
}

CUresult cuModuleUnload(CUmodule module) {
  return call([&](Driver &driver) {
    driver.contexts.get(driver.modules.get(module).context).finishWork();
    unload(driver, module);
  });
}

template <typename Table>
static auto lookUp(const Table &table, const char *name) {
  auto found = table.find(&deref(name));
  if (found == table.end())
    fail(CUDA_ERROR_NOT_FOUND, "the module has no ", name);
  return found->second;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module,
                             const char *name) {
  return call([&](Driver &driver) {
    deref(function) = lookUp(driver.modules.get(module).functions, name);
  });
}

CUresult cuModuleGetGlobal(CUdeviceptr *address, size_t *size, CUmodule module,
                           const char *name) {
  return call([&](Driver &driver) {
    auto global = lookUp(driver.modules.get(module).globals, name);
    if (address)
      *address = global.first;
    if (size)
      *size = global.second;
  });
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute,
                            CUfunction handle) {
  return call([&](Driver &driver) {
    const Function &function = driver.functions.get(handle);
    const Kernel &kernel = *function.kernel;
    std::map<CUfunction_attribute, uint64_t> values = {
        {CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
         kernel.requiredBlock ? getVolume(*kernel.requiredBlock)
                              : kernel.maxThreads},
        {CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, kernel.staticSharedBytes},
        {CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
         function.maxDynamicShared},
        {CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED,
         function.allowsLargeCluster}};
    if (!values.contains(attribute))
      fail(CUDA_ERROR_NOT_SUPPORTED, "function attribute ", attribute,
           " is not modelled");
    deref(value) = static_cast<int>(values[attribute]);
  });
}

CUresult cuFuncSetAttribute(CUfunction handle, CUfunction_attribute attribute,
                            int value) {
  return call([&](Driver &driver) {
    Function &function = driver.functions.get(handle);
    if (attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) {
      int64_t total = int64_t{value} + function.kernel->staticSharedBytes;
      requireValue(value >= 0 && total <= kMaxShared, total,
                   " bytes of shared memory are past the limit of ",
                   kMaxShared);
      function.maxDynamicShared = value;
    } else if (attribute ==
               CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED) {
      function.allowsLargeCluster = value != 0;
    } else if (attribute !=
               CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT) {
      fail(CUDA_ERROR_NOT_SUPPORTED, "function attribute ", attribute,
           " is not modelled");
    }
  });
}
