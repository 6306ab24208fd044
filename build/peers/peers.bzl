"""Python programs that need PyTorch, ONNX Runtime or the other peers, which they install."""

def peers_binary(name, data = [], env = {}):
    """Runs the module `name` of this package, among the peers.

    Args:
      name: the program, and its module.
      data: its sources and other files, with //python:package if it imports `tercet`.
      env: more environment variables.
    """
    native.sh_binary(
        name = name,
        testonly = True,
        srcs = ["//build/peers:with_peers.sh"],
        data = data + ["//build/peers:requirements.lock"],
        env = env | {"MODULE": native.package_name().replace("/", ".") + "." + name},
    )
