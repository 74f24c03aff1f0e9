enabled = False
strategy = None


def is_available() -> bool:
    return False
