"""What programs put in their logs about the environment, as `trivet doctor` gives it."""

from .._doctor import facts, text


def get_pretty_env_info() -> str:
    return text.describe(facts.collect())


def main() -> None:
    print(get_pretty_env_info())
