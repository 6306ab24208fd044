#!/usr/bin/env bash
# Installs the locked peers into the user's cache and runs the module $MODULE among them.
set -euo pipefail
prefix=$("$BUILD_WORKSPACE_DIRECTORY/build/environment" peers)
if ! cmp -s build/peers/requirements.lock "$prefix/requirements.lock"; then
  "$prefix/bin/python3" -m pip install --quiet --root-user-action=ignore --no-deps \
    --requirement build/peers/requirements.lock
  cat build/peers/requirements.lock >"$prefix/requirements.lock"
fi
TERCET_MODELS=$(dirname "$prefix")/models PYTHONPATH=$PWD:$PWD/python PYTHONDONTWRITEBYTECODE=1 \
  exec "$prefix/bin/python3" -s -u -m "$MODULE" "$@"
