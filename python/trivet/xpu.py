"""What programs ask before they choose Intel's GPUs, for which Trivet has no back end."""


def is_available() -> bool:
    return False


def device_count() -> int:
    return 0


def manual_seed(seed: int) -> None:
    """There is no generator to seed."""


manual_seed_all = manual_seed
