#ifndef TERCET_RUNTIME_OS_SHAREDOBJECT_H
#define TERCET_RUNTIME_OS_SHAREDOBJECT_H

#include "runtime/os/FileDescriptor.h"

#include "absl/status/status_macros.h"
#include "absl/status/statusor.h"

#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace tercet::os {

/// An ELF shared object loaded from memory. Its symbols are its own, so any
/// number with the same names can be loaded at once.
class SharedObject {
public:
  /// `name` appears in errors and in the process's memory map.
  static absl::StatusOr<SharedObject> load(std::string_view image,
                                           const char *name);

  template <typename Function>
  absl::StatusOr<Function> getFunction(const std::string &symbol) const {
    ABSL_ASSIGN_OR_RETURN(void *address, getAddress(symbol));
    return reinterpret_cast<Function>(address);
  }

  /// Where its instructions are.
  std::span<const char> getCode() const { return code; }

private:
  struct Unload {
    void operator()(void *handle) const;
  };

  SharedObject(FileDescriptor file, void *handle, std::span<const char> code)
      : file(std::move(file)), handle(handle), code(code) {}
  absl::StatusOr<void *> getAddress(const std::string &symbol) const;

  /// The loader knows an object by its path, /proc/self/fd/N, so N must stay
  /// taken until the object is unloaded.
  FileDescriptor file;
  std::unique_ptr<void, Unload> handle;
  std::span<const char> code;
};

} // namespace tercet::os

#endif // TERCET_RUNTIME_OS_SHAREDOBJECT_H
