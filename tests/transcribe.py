"""Prints, as JSON, what the programs and the idioms print on whichever framework `torch` is.

One process runs them all, because importing PyTorch takes longer than they do.
"""

import ast
import contextlib
import io
import json
import random
import runpy
import sys
import traceback
import warnings
from functools import partial
from pathlib import Path

TESTS = Path(__file__).parent
PROGRAMS = sorted(TESTS.glob("programs/*.py"))
TOPICS = sorted(TESTS.glob("idioms/*.txt"))
FAILED = "It failed:\n"


def idioms_in(topic):
    """Paragraphs of Python, by their places."""
    idioms, line = {}, 1
    for paragraph in topic.read_text().split("\n\n"):
        idioms[f"{topic.name}:{line}"] = paragraph
        line += paragraph.count("\n") + 2
    return idioms


def run_program(path):
    sys.argv = [str(path)]
    runpy.run_path(str(path), run_name="__main__")


def run_idiom(source):
    """Like the interpreter's prompt, it shows the value of each expression."""
    names = runpy.run_path(str(TESTS / "idioms" / "prelude.py"))
    for statement in ast.parse(source).body:
        if isinstance(statement, ast.Expr):
            code = compile(ast.Expression(statement.value), "<idiom>", "eval")
            print(ast.unparse(statement), "->", repr(eval(code, names)))
        else:
            exec(compile(ast.Module([statement], []), "<idiom>", "exec"), names)


def printed_by(run):
    import numpy as np
    import torch

    for seed in (random.seed, np.random.seed, torch.manual_seed):
        seed(0)
    torch.set_default_dtype(torch.float32)
    torch.set_printoptions(profile="default")
    with contextlib.redirect_stdout(io.StringIO()) as output:
        try:
            run()
        except Exception:
            return FAILED + output.getvalue() + traceback.format_exc()
    return output.getvalue()


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    runs = {path.name: partial(run_program, path) for path in PROGRAMS}
    for topic in TOPICS:
        runs |= {place: partial(run_idiom, source) for place, source in idioms_in(topic).items()}
    print(json.dumps({name: printed_by(run) for name, run in runs.items()}))
