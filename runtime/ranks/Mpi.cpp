#include "runtime/ranks/Mpi.h"

#include "runtime/error/Printable.h"

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

#include <array>
#include <cstdlib>
#include <dlfcn.h>

namespace tercet::ranks {

static absl::Status checkAbi(const Mpi &mpi, void *library) {
  std::array<char, mpi::kLongestVersion> text{};
  int length = 0;
  mpi.getVersion(text.data(), &length);
  std::string_view version = text.data();
  bool isKnown = absl::StrContains(version, "MPICH") ||
                 absl::StrContains(version, "Intel(R) MPI");
  // MPICH also comes built for the ABI of MPI 5, whose handles are others.
  int major = 0, minor = 0;
  if (void *ask = dlsym(library, "MPI_Abi_get_version"); ask && isKnown)
    reinterpret_cast<int (*)(int *, int *)>(ask)(&major, &minor);
  if (isKnown && major <= 0)
    return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "the MPI library is ",
      quote(version.substr(0, version.find_first_of(",\n"))),
      major > 0 ? " with the ABI of MPI 5" : "",
      ", and Tercet needs MPICH's ABI; name such a library in TERCET_MPI"));
}

absl::StatusOr<Mpi> Mpi::open() {
  const char *chosen = std::getenv("TERCET_MPI");
  const char *name = chosen ? chosen : "libmpi.so.12";
  void *library = dlopen(name, RTLD_NOW | RTLD_GLOBAL);
  if (!library)
    return absl::NotFoundError(
        absl::StrCat("a device with a rank needs MPI: ", printable(dlerror()),
                     "; install MPICH, or name its library in TERCET_MPI"));
  Mpi mpi;
  auto find = [&]<typename Function>(Function &function, const char *symbol) {
    function = reinterpret_cast<Function>(dlsym(library, symbol));
    return function
               ? absl::OkStatus()
               : absl::NotFoundError(absl::StrCat(
                     quote(name), " is no MPI library: it lacks ", symbol));
  };
  ABSL_RETURN_IF_ERROR(find(mpi.getVersion, "MPI_Get_library_version"));
  ABSL_RETURN_IF_ERROR(checkAbi(mpi, library));
#define TERCET_FIND(member, symbol, parameters)                                \
  ABSL_RETURN_IF_ERROR(find(mpi.member, #symbol));
  TERCET_MPI_FUNCTIONS(TERCET_FIND)
#undef TERCET_FIND
  return mpi;
}

} // namespace tercet::ranks
