"""How a program in the build tree finds the simulator and ptxas, as an installed one does."""

SIMULATOR = "//backends/hopper/sim:libtercet_hopper_sim.so"

def find_simulator(name):
    """The linkopts of the binary `name`, which also needs `SIMULATOR` as data."""
    depth = len(native.package_name().split("/")) + name.count("/")
    return ["-Wl,-rpath,$$ORIGIN/" + "../" * depth + "backends/hopper/sim"]

def _ptxas_link(ctx):
    link = ctx.actions.declare_file(ctx.label.name)
    ctx.actions.symlink(output = link, target_file = ctx.file._ptxas)
    return DefaultInfo(files = depset([link]), runfiles = ctx.runfiles([link]))

ptxas_link = rule(
    _ptxas_link,
    doc = "Puts ptxas beside a program that compiles. The target's name is the link's.",
    attrs = {"_ptxas": attr.label(default = "@nvidia//:ptxas", allow_single_file = True)},
)
