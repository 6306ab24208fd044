"""Python tests, on the SDK's interpreter and packages."""

def pytest_test(name, srcs, tools = {}, data = [], env = {}, args = [], **kwargs):
    """Runs pytest on `srcs`, which import others by their path from the root.

    Args:
      name: the test.
      srcs: the files that pytest collects.
      tools: maps environment variables to files or programs; each variable
        holds an absolute path while the test runs.
      data: other files that the test reads, by their path from the root.
      env: other environment variables.
      args: more arguments for pytest.
      **kwargs: passed to py_test.
    """
    native.py_test(
        name = name,
        srcs = srcs + ["//build:run_pytest.py"],
        main = "//build:run_pytest.py",
        args = ["$(rootpath %s)" % src for src in srcs] + args,
        data = data + tools.values(),
        env = env | {"TERCET_TOOLS": " ".join(tools.keys())} |
              {variable: "$(rootpath %s)" % tool for variable, tool in tools.items()},
        **kwargs
    )
