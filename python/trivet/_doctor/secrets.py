"""Keeps secrets out of a report, which users paste into public places. It errs on the safe side."""

import os
import re

LEFT_OUT = "<secret>"

_SECRET_WORDS = r"TOKEN|SECRET|PASSW|PASSPHRASE|CREDENTIAL|COOKIE|PRIVATE|SIGNATURE|AUTH|APIKEY"
_SECRET_NAME = re.compile(
    rf"(?:{_SECRET_WORDS})(?!IZER)|(?<![A-Z])(?:[A-Z]*KEYS?|PASS|PWD|PSK|SIG|AK|SK)(?![A-Z])",
    re.IGNORECASE,
)
# A password may itself hold a slash or an @, and a proxy is often given without its scheme.
_LOGIN = re.compile(r"(?<=://)\S+(?=@)|^[^\s/:]+:(?!//)\S+(?=@)")
_QUERY = re.compile(r"(://[^\s?]*\?)\S+")
_SETTING = re.compile(r"""([\w.-]+)(["']?\s*[=:]\s*)("[^"]*"|'[^']*'|<secret>(?=})|[^\s,;&]+)""")
_OPTION = re.compile(r"""(--[\w-]+)(\s+)("[^"]*"|'[^']*'|[^\s-]\S*)""")
_KNOWN_TOKEN = re.compile(
    r"-----BEGIN.*|\b(?:Bearer|Basic) \S+"
    r"|(?<![\w/.-])(?:hf_|gh[opsur]_|github_pat_|glpat-|sk-|xox[a-z]-|AKIA|ASIA|eyJ)[\w.-]{12,}",
    re.DOTALL,
)
_LONG_WORD = re.compile(r"[\w+/-]{20,}=*")
_CHANGE_OF_KIND = re.compile(r"[a-z](?=[A-Z])|[A-Za-z](?=\d)|\d(?=[A-Za-z])")
# Paths hold hashes, and CUDA_VISIBLE_DEVICES may name cards by their UUIDs.
_PATH_OR_CARD = re.compile(r"(?:\.{0,2}|~)/[A-Za-z][a-z_.-]*\d{0,2}/|GPU-|MIG-")


def _hide_setting(match: re.Match[str]) -> str:
    name, separator, value = match.groups()
    if _SECRET_NAME.search(name) and not match.string[: match.start()].endswith("/"):
        return name + separator + LEFT_OUT
    return name + separator + _SETTING.sub(_hide_setting, value)


def _hide_if_random(match: re.Match[str]) -> str:
    return LEFT_OUT if len(_CHANGE_OF_KIND.findall(match[0])) >= 4 else match[0]


def without_logins(text: str) -> str:
    """Leaves out the user, the password and the query of each URL."""
    return _QUERY.sub(rf"\1{LEFT_OUT}", _LOGIN.sub(LEFT_OUT, text))


def without_secrets(name: str, value: str) -> str:
    """What may be shown of an environment variable."""
    if value and _SECRET_NAME.search(name):
        return LEFT_OUT
    value = _KNOWN_TOKEN.sub(LEFT_OUT, without_logins(value))
    value = _SETTING.sub(_hide_setting, _OPTION.sub(_hide_setting, value))
    return os.pathsep.join(
        part if _PATH_OR_CARD.match(part) else _LONG_WORD.sub(_hide_if_random, part)
        for part in value.split(os.pathsep)
    )
