#include "runtime/os/SharedObject.h"

#include "runtime/error/Printable.h"

#include "absl/strings/str_cat.h"

#include <cerrno>
#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>

namespace tercet::os {

/// The executable segment of the object that was loaded from `path`.
static std::span<const char> findCode(const std::string &path) {
  struct Search {
    const std::string &path;
    std::span<const char> code;
  } search{path};
  dl_iterate_phdr(
      [](dl_phdr_info *object, size_t, void *data) {
        auto &[wanted, code] = *static_cast<Search *>(data);
        if (wanted != object->dlpi_name)
          return 0;
        for (const ElfW(Phdr) &segment :
             std::span(object->dlpi_phdr, object->dlpi_phnum))
          if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X))
            code = {reinterpret_cast<const char *>(object->dlpi_addr +
                                                   segment.p_vaddr),
                    segment.p_memsz};
        return 1;
      },
      &search);
  return search.code;
}

absl::StatusOr<SharedObject> SharedObject::load(std::string_view image,
                                                const char *name) {
  std::string failed = absl::StrCat("cannot load the artifact's ", name);
  FileDescriptor file(memfd_create(name, MFD_CLOEXEC));
  if (!file || !file.writeAll(image))
    return absl::ErrnoToStatus(errno, failed);
  std::string path = absl::StrCat("/proc/self/fd/", file.get());
  void *handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!handle)
    return absl::FailedPreconditionError(
        absl::StrCat(failed, ": ", printable(dlerror())));
  return SharedObject(std::move(file), handle, findCode(path));
}

absl::StatusOr<void *>
SharedObject::getAddress(const std::string &symbol) const {
  if (void *address = dlsym(handle.get(), symbol.c_str()))
    return address;
  return absl::DataLossError("the artifact's code lacks " + quote(symbol));
}

void SharedObject::Unload::operator()(void *handle) const { dlclose(handle); }

} // namespace tercet::os
