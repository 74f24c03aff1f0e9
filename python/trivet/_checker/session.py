"""The check of one process: it counts optimizer steps, ends the program, and leaves a record."""

import atexit
import contextlib
import os
import pickle
from typing import NoReturn
from weakref import WeakKeyDictionary, WeakSet

from .. import _C, _checker
from ..compat import finder
from ..optim.optimizer import register_optimizer_step_post_hook, register_optimizer_step_pre_hook

# Halving takes the highest usual loss scale, 2**32, down to one in fewer steps than this.
MOST_SKIPPED_STEPS = 40


class Session:
    def __init__(self, folder: str, steps: int) -> None:
        self.process = os.getpid()
        self.path = os.path.join(folder, str(self.process))
        self.steps = steps
        # Weak, or the state of an optimizer that the program has dropped would add to the peak.
        self.steps_of: WeakKeyDictionary[object, int] = WeakKeyDictionary()
        self.stepping: WeakSet[object] = WeakSet()
        self.overflows = 0  # since the last step
        self.ending: str | None = None

    def before_step(self, optimizer: object, *_: object) -> None:
        """Ending here, and not after the last step, lets that iteration's other optimizers run."""
        if self.steps_of.setdefault(optimizer, 0) >= self.steps:
            self.end_program("steps")
        self.stepping.add(optimizer)

    def after_step(self, optimizer: object, *_: object) -> None:
        if optimizer not in self.stepping:  # the step of its base class has been counted
            return
        self.stepping.remove(optimizer)
        self.steps_of[optimizer] += 1
        self.overflows = 0
        _C.flush()
        _C.end_checked_step()
        self.save()  # in case the process dies

    def count_overflow(self) -> None:
        self.overflows += 1
        if self.overflows > MOST_SKIPPED_STEPS:
            self.end_program("skipped steps")

    def end_program(self, ending: str) -> None:
        if os.getpid() == self.process:
            self.finish(ending)
            raise SystemExit(0)

    def finish(self, ending: str = "exit") -> None:
        if self.ending is None and os.getpid() == self.process:
            self.ending = ending
            try:
                _C.flush()
            finally:
                _C.stop_check()
                self.save()

    def save(self) -> None:
        if os.getpid() != self.process:
            return
        # The folder is gone if this process has outlived the command.
        with contextlib.suppress(FileNotFoundError):
            with open(f"{self.path}.new", "wb") as file:
                pickle.dump((self.ending, _C.check_report()), file)
            os.replace(f"{self.path}.new", f"{self.path}.record")


def start() -> None:
    session = Session(os.environ[finder.CHECK_VARIABLE], int(os.environ[finder.STEPS_VARIABLE]))
    _checker.running = session
    register_optimizer_step_pre_hook(session.before_step)
    register_optimizer_step_post_hook(session.after_step)
    atexit.register(session.finish)
    exit_at_once = os._exit

    def finish_and_exit(status: int) -> NoReturn:
        try:
            session.finish()
        finally:
            exit_at_once(status)

    os._exit = finish_and_exit
    _C.start_check(session.count_overflow)
