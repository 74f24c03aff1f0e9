"""An unpickler that runs no code from the file, and allocates in proportion to the file's size."""

import _compat_pickle
import codecs
import pickle
import pickletools
from collections.abc import Callable
from typing import Any, ClassVar

from ._allowlist import CONSTRUCTORS, allowed_globals, is_lacking
from ._class_paths import Path, loaded_path
from ._streams import Source

Step = Callable[[Any], None]


class Refusal(pickle.UnpicklingError):
    """The file may be sound, but holds more than weights."""


def _present_name(module: str, name: str) -> Path:
    """Protocol 2 spells the standard library's names as Python 2 did."""
    renamed = (_compat_pickle.IMPORT_MAPPING.get(module, module), name)
    return _compat_pickle.NAME_MAPPING.get((module, name), renamed)


def refused_globals(pickled: bytes) -> list[str]:
    """Reads the opcodes, and runs none of them."""
    named = set()
    for opcode, argument, _ in pickletools.genops(pickled):
        if opcode.name == "STACK_GLOBAL":
            raise pickle.UnpicklingError("globals can be listed only up to pickle protocol 3")
        if opcode.name in ("GLOBAL", "INST"):
            named.add(_present_name(*str(argument).split(" ", 1)))
    allowed = allowed_globals()
    return sorted(".".join(path) for path in named if loaded_path(path) not in allowed)


def _checked(opcode: bytes, check: Step) -> tuple[int, Step]:
    standard = pickle._Unpickler.dispatch[opcode[0]]

    def step(unpickler: Any) -> None:
        check(unpickler)
        standard(unpickler)

    return opcode[0], step


# Derived from the unpickler written in Python, whose steps can be checked one by one.
class WeightsOnlyUnpickler(pickle._Unpickler):
    stack: list[Any]
    metastack: list[list[Any]]
    read: Callable[[int], bytes]

    def __init__(self, file: Source, **options: Any) -> None:
        super().__init__(file, **options)
        self.allowed = allowed_globals()

    def find_class(self, module: str, name: str) -> Any:
        path = loaded_path(_present_name(module, name))
        if path not in self.allowed:
            if is_lacking(path):
                raise Refusal(f"load: the file needs {module}.{name}, which Trivet lacks")
            raise Refusal(
                f"Weights only load failed: the file names {module}.{name}, which is not allowed. "
                f"If you trust the file, pass weights_only=False, or allow that with "
                f"torch.serialization.add_safe_globals([{name}])."
            )
        return self.allowed[path]

    def _check_call(self) -> None:
        function, arguments = self.stack[-2:]
        if not any(function is value for value in self.allowed.values()):
            raise pickle.UnpicklingError(f"it calls a {type(function).__name__}")
        if type(arguments) is not tuple:
            raise pickle.UnpicklingError(f"it passes a {type(arguments).__name__} as arguments")
        expected = CONSTRUCTORS.get(function, object)
        odd_codec = function is codecs.encode and arguments[1:] != ("latin1",)
        if odd_codec or not all(isinstance(argument, expected) for argument in arguments):
            raise pickle.UnpicklingError(f"it calls {function.__name__} with unusual arguments")

    def _check_state(self) -> None:
        """Otherwise a file could set attributes of the allowed classes and functions themselves."""
        kind = type(self.stack[-2])
        if not any(kind is value for value in self.allowed.values()):
            raise Refusal(
                f"Weights only load failed: the file sets the state of a {kind}, which is not "
                "allowed. If you trust the file, pass weights_only=False, or allow that class with "
                "torch.serialization.add_safe_globals."
            )

    def _check_item(self) -> None:
        _check_dict(self.stack[-3])

    def _check_items(self) -> None:
        _check_dict(self.metastack[-1][-1])

    def _load_bytearray(self) -> None:
        """The standard step allocates before it finds that the bytes are not there."""
        self.stack.append(bytearray(self.read(int.from_bytes(self.read(8), "little"))))

    def _refuse_step(self) -> None:
        raise pickle.UnpicklingError("it builds an object in a way that tensors never need")

    dispatch: ClassVar[dict[int, Step]] = pickle._Unpickler.dispatch | dict(
        [
            _checked(pickle.REDUCE, _check_call),
            _checked(pickle.NEWOBJ, _check_call),
            _checked(pickle.BUILD, _check_state),
            _checked(pickle.SETITEM, _check_item),
            _checked(pickle.SETITEMS, _check_items),
            (pickle.BYTEARRAY8[0], _load_bytearray),
        ]
    )
    dispatch |= dict.fromkeys(
        pickle.INST + pickle.OBJ + pickle.NEWOBJ_EX + pickle.EXT1 + pickle.EXT2 + pickle.EXT4,
        _refuse_step,
    )


def _check_dict(target: object) -> None:
    if not isinstance(target, dict):
        raise pickle.UnpicklingError(f"it sets items of a {type(target).__name__}")
