"""What libraries ask before they choose a path that is written for PyTorch's compiler."""


def is_compile_supported(device_type: str) -> bool:
    return False
