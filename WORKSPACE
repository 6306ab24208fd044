workspace(name = "tercet")

# Bazel would download these three while resolving toolchains.
[local_repository(
    name = name,
    path = "build/offline/" + name,
) for name in [
    "bazel_skylib",
    "rules_cc",
    "rules_python",
]]

load("//build:sdk.bzl", "sdk_repository")

sdk_repository(name = "sdk")

load("//build/lint:sources.bzl", "lint_repository")

lint_repository(name = "lint")

register_toolchains(
    "@sdk//:cc_toolchain",
    "@sdk//:python_toolchain",
)
