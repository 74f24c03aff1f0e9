def get_cpu_capability() -> str:
    """The widest vector instructions of this machine that the kernels are written for."""
    with open("/proc/cpuinfo") as file:
        features = set(file.read().split())
    if {"avx512f", "avx512vl", "avx512dq", "avx512bw"} <= features:
        return "AVX512"
    return "AVX2" if {"avx2", "fma"} <= features else "DEFAULT"
