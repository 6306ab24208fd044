"""Programs and libraries that go into an installed prefix."""

load("@sdk//:prefix.bzl", "SDK_PREFIX")
load("//backends/hopper/sim:simulator.bzl", "find_simulator")

def installable_binary(name, private_libraries, linkopts = [], **kwargs):
    """A cc_binary, and `installed/NAME`: the same, stripped and with no tie to the SDK's place.

    Both have the C++ library inside. They thus load beside an application's, which
    may be older than the SDK's, and ask for none newer than the wheel's tag allows.

    Args:
      name: the binary that runs from the build tree.
      private_libraries: the way from its installed folder to lib/tercet.
      linkopts: for both.
      **kwargs: for both.
    """
    linkopts = linkopts + ["-static-libstdc++"]
    native.cc_binary(name = name, linkopts = linkopts + find_simulator(name), **kwargs)
    native.cc_binary(
        name = "installed/" + name,
        linkopts = linkopts + [
            "-Wl,--gc-sections,--icf=safe,--strip-all",
            # The SDK's default configuration adds the SDK to the search path.
            "--no-default-config",
            "--sysroot=%s/x86_64-conda-linux-gnu/sysroot" % SDK_PREFIX,
            "-L%s/lib" % SDK_PREFIX,
            # Unlike a RUNPATH, an RPATH comes before LD_LIBRARY_PATH.
            "-Wl,--disable-new-dtags,-rpath,$$ORIGIN/" + private_libraries,
            # The simulator is in lib.
            "-Wl,-rpath,$$ORIGIN/%s/.." % private_libraries,
        ],
        **(kwargs | {"data": []})
    )
