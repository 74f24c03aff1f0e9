def is_built() -> bool:
    return False


is_available = is_built
