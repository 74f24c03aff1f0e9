"""Installs the import finder in each interpreter that `trivet run` starts, directly or not."""

import os
import sys
from importlib.machinery import SourceFileLoader
from types import ModuleType

HERE = os.path.dirname(__file__)


def install_finder() -> None:
    # Loaded as a lone file, since importing it from its package would import all of Trivet.
    finder = ModuleType("trivet.compat.finder")
    finder.__file__ = os.path.join(os.path.dirname(HERE), "finder.py")
    SourceFileLoader(finder.__name__, finder.__file__).exec_module(finder)
    sys.meta_path.insert(0, finder.Finder())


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


install_finder()
make_way_for_the_users_sitecustomize()
