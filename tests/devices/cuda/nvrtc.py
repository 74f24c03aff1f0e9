"""Compiles a folder of kernels with the real NVRTC: `python nvrtc.py LIBRARY FOLDER EVERY`.

All pass its front end. Of each kind, one in EVERY becomes machine code, which is far slower.
"""

import ctypes
import re
import sys
from collections import defaultdict
from pathlib import Path

# Starting a compilation costs as much as several kernels do.
KERNELS_IN_A_PROGRAM = 100
# A body starts with the kind of its kernel.
BODY = re.compile(r"(?=// (.*)\n#define GROUP_SIZE)")


def joined(paths):
    """They share their prelude, and each body gets a namespace."""
    parts = []
    for path in paths:
        prelude, _, body = BODY.split(path.read_text())
        macros = {"run", *re.findall(r"^#define (\w+)", body, re.MULTILINE)}
        parts += [f'namespace in_{path.stem} {{\n#define run run_{path.stem}\n#line 1 "{path}"']
        parts += [body, "}", *(f"#undef {name}" for name in macros)]
    return "\n".join([prelude, *parts])


def compiled(nvrtc, source, *options):
    program, size = ctypes.c_void_p(), ctypes.c_size_t()
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"all.cu", 0, None, None)
    words = (ctypes.c_char_p * len(options))(*map(str.encode, options))
    if nvrtc.nvrtcCompileProgram(program, len(words), words) != 0:
        nvrtc.nvrtcGetProgramLogSize(program, ctypes.byref(size))
        nvrtc.nvrtcGetProgramLog(program, log := ctypes.create_string_buffer(size.value))
        sys.exit(log.value.decode())
    nvrtc.nvrtcGetCUBINSize(program, ctypes.byref(size))
    nvrtc.nvrtcGetCUBIN(program, code := ctypes.create_string_buffer(size.value))
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    return code.raw


def in_batches(paths):
    return [paths[i : i + KERNELS_IN_A_PROGRAM] for i in range(0, len(paths), KERNELS_IN_A_PROGRAM)]


def main(library, folder, every):
    nvrtc, paths = ctypes.CDLL(library), sorted(Path(folder).glob("*.cu"))
    by_kind = defaultdict(list)
    for path in paths:
        by_kind[BODY.search(path.read_text())[1]].append(path)
    sample = [path for kind in by_kind.values() for path in kind[:: int(every)]]
    for batch in in_batches(paths):
        compiled(nvrtc, joined(batch), "-fdevice-syntax-only")
    for batch in in_batches(sample):
        code = compiled(nvrtc, joined(batch), "--gpu-architecture=sm_80", "--fmad=false")
        assert all(f"run_{path.stem}".encode() in code for path in batch)
    print(len(paths), len(sample), *by_kind, sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
