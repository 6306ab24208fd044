"""How a program in the build tree finds the simulator and ptxas, as an installed one does."""

load("//build:link.bzl", "link")

SIMULATOR = "//backends/hopper/sim:libtercet_hopper_sim.so"

def find_simulator(name):
    """The linkopts of the binary `name`, which also needs `SIMULATOR` as data."""
    depth = len(native.package_name().split("/")) + name.count("/")
    return ["-Wl,-rpath,$$ORIGIN/" + "../" * depth + "backends/hopper/sim"]

def ptxas_link(name):
    """Puts ptxas beside a program that compiles."""
    link(name = name, target = "@nvidia//:ptxas")
