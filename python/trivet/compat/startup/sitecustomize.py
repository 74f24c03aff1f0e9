"""Installs the import finder and the crash report in each interpreter under `trivet run`."""

import os
import sys
from importlib.machinery import SourceFileLoader
from types import ModuleType

HERE = os.path.dirname(__file__)
PACKAGE = os.path.dirname(os.path.dirname(HERE))


def load_alone(name: str) -> ModuleType:
    """One of Trivet's modules. Importing it from its package would import all of Trivet."""
    module = ModuleType(f"trivet.{name}")
    module.__file__ = os.path.join(PACKAGE, *name.split(".")) + ".py"
    SourceFileLoader(module.__name__, module.__file__).exec_module(module)
    return module


def make_way_for_the_users_sitecustomize() -> None:
    sys.path[:] = [entry for entry in sys.path if entry != HERE]
    own = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, own)  # the import in progress expects an entry


sys.meta_path.insert(0, load_alone("compat.finder").Finder())
load_alone("_crash_report").install()
make_way_for_the_users_sitecustomize()
