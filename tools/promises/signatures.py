"""Signatures as the record has them, with names only: `input, dim=, /, *, out=, **kwargs`."""

import inspect
import re
from dataclasses import dataclass, field
from enum import EnumMeta
from typing import Any

from opgen.declarations import SIGNATURE, TYPES, parse_parameters, split_list

Kind = inspect.Parameter
_ANYTHING = "*args, **kwargs"


def _of_op(declaration: str, is_method: bool) -> list[str]:
    parameters = list(parse_parameters(SIGNATURE.findall(declaration)[0][1]))
    if is_method:
        parameters.remove(next((p for p in parameters if p.name == "input"), parameters[0]))
    words: list[str] = []
    for each in parameters:
        if each.type is not TYPES["TensorOptions"]:
            words += ["*"] * (each.keyword_only and "*" not in words)
            words.append(each.name + "=" * (each.default is not None))
    return words


def _of_binding(definition: str) -> list[str]:
    items = split_list(definition[definition.index("(") + 1 : definition.rindex(") ->")])
    return [re.split("[:=]", item)[0].strip() + "=" * ("=" in item) for item in items]


def _of_python(function: Any) -> list[str]:
    signature = inspect.signature(function)
    bare = [
        each.replace(
            name={Kind.VAR_POSITIONAL: "args", Kind.VAR_KEYWORD: "kwargs"}.get(
                each.kind, each.name
            ),  # type: ignore[call-overload]
            annotation=Kind.empty,
            default=Kind.empty if each.default is Kind.empty else 0,
        )
        for each in signature.parameters.values()
    ]
    return split_list(str(inspect.Signature(bare))[1:-1].replace("=0", "="))


def signatures_of(value: Any, is_method: bool = False) -> list[str]:
    """One for each overload, and none if there is no telling."""
    if isinstance(value, EnumMeta):  # its signature is Python's, and varies with the version
        return []
    if type(value).__module__ == "trivet._C" and type(value).__name__ in ("Function", "Method"):
        overloads = [_of_op(line, is_method) for line in value.__doc__.splitlines()]
    elif type(value).__name__.startswith("nb_type"):
        return signatures_of(value.__init__, is_method=True)
    elif hasattr(value, "__nb_signature__"):
        overloads = [_of_binding(text)[is_method:] for text, _, _ in value.__nb_signature__]
    elif callable(value) and (inspect.isroutine(value) or inspect.isclass(value)):
        try:
            words = _of_python(value)
        except ValueError:
            return []
        overloads = [words[is_method and words[:1] != ["*args"] :]]
    else:
        return []
    texts = (", ".join(words[words[:1] == ["/"] :]) for words in overloads)
    return [text for text in dict.fromkeys(texts) if text != _ANYTHING]


@dataclass
class _Arguments:
    places: list[str] = field(default_factory=list)  # those that a position can give, in order
    keywords: set[str] = field(default_factory=set)  # those that a name can give
    required: set[str] = field(default_factory=set)
    more: set[str] = field(default_factory=set)  # of "*args" and "**kwargs"


def _parse(signature: str) -> _Arguments:
    found, has_places = _Arguments(), True
    for word in split_list(signature):
        name = word.removesuffix("=")
        if word == "/":
            found.keywords.clear()
        elif word.startswith("*"):
            found.more |= {word} - {"*"}
            has_places = False
        else:
            found.places += [name] * has_places
            found.keywords.add(name)
            found.required |= {name} & {word}
    return found


def takes_every_call(present: str, recorded: str) -> bool:
    new, old = _parse(present), _parse(recorded)
    old_names = dict(zip(new.places, old.places, strict=False))
    return (
        old.more <= new.more
        and (len(old.places) <= len(new.places) or "*args" in new.more)
        and all(now == then for now, then in old_names.items() if then in old.keywords)
        and (old.keywords <= new.keywords or "**kwargs" in new.more)
        and {old_names.get(name, name) for name in new.required} <= old.required
    )
