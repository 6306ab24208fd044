#include "runtime/os/SharedObject.h"

#include "runtime/error/Printable.h"

#include "absl/strings/str_cat.h"

#include <cerrno>
#include <dlfcn.h>
#include <sys/mman.h>

namespace tercet::os {

absl::StatusOr<SharedObject> SharedObject::load(std::string_view image,
                                                const char *name) {
  std::string failed = absl::StrCat("cannot load the artifact's ", name);
  FileDescriptor file(memfd_create(name, MFD_CLOEXEC));
  if (!file || !file.writeAll(image))
    return absl::ErrnoToStatus(errno, failed);
  void *handle = dlopen(absl::StrCat("/proc/self/fd/", file.get()).c_str(),
                        RTLD_NOW | RTLD_LOCAL);
  if (!handle)
    return absl::FailedPreconditionError(
        absl::StrCat(failed, ": ", printable(dlerror())));
  return SharedObject(std::move(file), handle);
}

absl::StatusOr<void *>
SharedObject::getAddress(const std::string &symbol) const {
  if (void *address = dlsym(handle.get(), symbol.c_str()))
    return address;
  return absl::DataLossError("the artifact's code lacks " + quote(symbol));
}

void SharedObject::Unload::operator()(void *handle) const { dlclose(handle); }

} // namespace tercet::os
