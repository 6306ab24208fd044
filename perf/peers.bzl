"""Python programs that need PyTorch, ONNX Runtime or the other peers, which they install."""

def peers_binary(name, data = [], env = {}):
    """Runs the module `name` of this package, which may import `tercet`.

    Args:
      name: the program, and its module.
      data: its sources and other files.
      env: more environment variables.
    """
    native.sh_binary(
        name = name,
        testonly = True,
        srcs = ["//perf:with_peers.sh"],
        data = data + ["//perf:requirements.lock", "//python:package"],
        env = env | {"MODULE": native.package_name().replace("/", ".") + "." + name},
    )
