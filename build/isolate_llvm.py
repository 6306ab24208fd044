"""Lets the SDK's LLVM share a process with another, which a Vulkan driver may bring.

GCC marks the static data of templates as unique, and the dynamic linker then gives all
libraries the first copy, whatever their versions. As weak symbols they keep their versions.
"""

import shutil
import struct
import sys
from pathlib import Path

SECTION = struct.Struct("<IIQQQQIIQQ")
DYNAMIC_SYMBOLS, WEAK, UNIQUE = 11, 2, 10


def weaken(image: bytearray) -> None:
    (sections,), (count,) = struct.unpack_from("<Q", image, 40), struct.unpack_from("<H", image, 60)
    for number in range(count):
        _, kind, _, _, start, size, *_, each = SECTION.unpack_from(
            image, sections + number * SECTION.size
        )
        if kind == DYNAMIC_SYMBOLS:
            for info in range(start + 4, start + size, each):
                if image[info] >> 4 == UNIQUE:
                    image[info] = WEAK << 4 | image[info] & 0xF


def main() -> None:
    library = Path(sys.argv[1], "lib/libLLVM.so").resolve()
    image = bytearray(library.read_bytes())
    weaken(image)
    # The file is also the package cache's, and may be in use.
    patched = library.with_suffix(".new")
    patched.write_bytes(image)
    shutil.copymode(library, patched)
    patched.replace(library)


if __name__ == "__main__":
    main()
