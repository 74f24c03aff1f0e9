"""Compiles kernels to machine code with the real NVRTC: `python nvrtc.py LIBRARY FOLDER`."""

import ctypes
import re
import sys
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


def main(library, folder):
    nvrtc, paths = ctypes.CDLL(library), sorted(Path(folder).glob("*.cu"))
    for start in range(0, len(paths), KERNELS_IN_A_PROGRAM):
        batch = paths[start : start + KERNELS_IN_A_PROGRAM]
        code = compiled(nvrtc, joined(batch), "--gpu-architecture=sm_80", "--fmad=false")
        assert all(f"run_{path.stem}".encode() in code for path in batch)
    print(len(paths), *{BODY.search(path.read_text())[1] for path in paths}, sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
