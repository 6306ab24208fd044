#include "backends/hopper/driver/Cuda.h"

#include "runtime/error/Printable.h"

#include "absl/strings/str_cat.h"

#include <dlfcn.h>
#include <memory>

namespace tercet::hopper {

/// cuda.h renames some functions to their current version.
#define TERCET_SPELL(symbol) #symbol

absl::StatusOr<const Cuda *> Cuda::open(const char *library, bool isSimulator) {
  void *handle = dlopen(library, RTLD_NOW | RTLD_LOCAL);
  if (!handle)
    return absl::NotFoundError(printable(dlerror()));
  auto cuda = std::make_unique<Cuda>();
  const char *missing = nullptr;
  auto find = [&]<typename Address>(Address &address, const char *name) {
    address = reinterpret_cast<Address>(dlsym(handle, name));
    if (!address)
      missing = name;
  };
  find(cuda->getErrorString, "cuGetErrorString");
#define TERCET_FIND(member, symbol)                                            \
  cuda->member = {cuda.get(), TERCET_SPELL(symbol)};                           \
  find(cuda->member.address, cuda->member.name);
  TERCET_CUDA_FUNCTIONS(TERCET_FIND)
  if (isSimulator)
    find(cuda->abandonLaunchesIf, "tercetSimAbandonLaunchesIf");
  if (missing)
    return absl::FailedPreconditionError(
        absl::StrCat(library, " is too old: it lacks ", missing));
  if (absl::Status status = cuda->initialize(0); !status.ok())
    return absl::FailedPreconditionError(status.message());
  return cuda.release();
}

absl::Status Cuda::explain(CUresult result, const char *function) const {
  const char *text = nullptr;
  if (getErrorString(result, &text) != CUDA_SUCCESS || !text)
    text = "an unknown error";
  if (result == CUDA_ERROR_OUT_OF_MEMORY)
    return absl::ResourceExhaustedError(
        absl::StrCat("the GPU has no memory left (", printable(text), ")"));
  return absl::InternalError(absl::StrCat(function, " failed with code ",
                                          result, ": ", printable(text)));
}

} // namespace tercet::hopper
