"""Prints the path of a micromamba in the cache, installing it first if it is not there.

Usage: bootstrap.py CACHE. This is the one program that runs on the machine's own Python.
"""

import asyncio
import subprocess
import sys
import tempfile
from pathlib import Path

RATTLER = "py-rattler==0.30.0"
MICROMAMBA_VERSION = "2.9.0"
MICROMAMBA_SHA256 = "8761c382127e6363bd9e0a2451aa3ef90d071a79133f736e2f759a3bf13040dd"


async def install_micromamba(scratch: Path) -> Path:
    import rattler

    records = await rattler.solve(
        ["conda-forge"],
        [f"micromamba=={MICROMAMBA_VERSION}[sha256={MICROMAMBA_SHA256}]"],
        gateway=rattler.Gateway(cache_dir=scratch / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(
        records, scratch / "prefix", cache_dir=scratch / "packages", show_progress=False
    )
    return scratch / "prefix/bin/micromamba"


def main() -> None:
    cache = Path(sys.argv[1])
    micromamba = cache / f"micromamba-{MICROMAMBA_VERSION}" / "micromamba"
    if not micromamba.exists():
        print(f"Installing micromamba into {micromamba.parent}", file=sys.stderr)
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            pip = [sys.executable, "-m", "pip", "install", "--quiet", "--only-binary=:all:"]
            if subprocess.run([*pip, "--target", scratch, RATTLER], stdout=sys.stderr).returncode:
                sys.exit("Setting up needs micromamba on PATH, or Python 3.10 or newer with pip.")
            sys.path.insert(0, scratch)
            installed = asyncio.run(install_micromamba(Path(scratch)))
            micromamba.parent.mkdir(exist_ok=True)
            installed.rename(micromamba)
    print(micromamba)


if __name__ == "__main__":
    main()
