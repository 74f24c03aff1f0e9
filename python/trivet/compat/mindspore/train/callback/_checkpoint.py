"""The callbacks that save checkpoints."""

from __future__ import annotations

import os
import re
import signal
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ... import _checks, train
from ...communication import get_rank
from ._callback import Callback, RunContext, step_in_epoch


@dataclass
class CheckpointConfig:
    """Steps win over seconds, and a count to keep wins over minutes. Saving is never deferred."""

    save_checkpoint_steps: int | None = 1
    save_checkpoint_seconds: int | None = 0
    keep_checkpoint_max: int | None = 5
    keep_checkpoint_per_n_minutes: int | None = 0
    integrated_save: bool = True
    async_save: Any = False
    saved_network: Any = None
    append_info: list[Any] | None = None
    enc_key: bytes | None = None
    enc_mode: str = "AES-GCM"
    exception_save: bool = False
    crc_check: bool = False
    remove_redundancy: bool = False
    format: str = "ckpt"

    def __post_init__(self) -> None:
        names = [name for name in vars(self) if "_checkpoint_" in name]
        if sum(_checks.whole(getattr(self, name) or 0, name, least=0) for name in names) == 0:
            raise ValueError(f"CheckpointConfig: one of {', '.join(names)} must be positive")
        _checks.one_of(self.format, "CheckpointConfig: format", ("ckpt", "safetensors"))
        self.append_dict: dict[str, Any] = {}
        for entry in self.append_info or ():
            if not isinstance(entry, dict):
                entry = {_checks.one_of(entry, "append_info", ("epoch_num", "step_num")): 0}
            self.append_dict.update(entry)


def _unused_prefix(directory: Path, prefix: str) -> str:
    """A later run writes `prefix_1-...`, then `prefix_2-...`, and so replaces no earlier file."""
    pattern = re.compile(re.escape(prefix) + r"(?:_(\d+))?-.*\.(?:ckpt|safetensors)")
    matches = filter(None, map(pattern.fullmatch, os.listdir(directory)))
    number = max((int(match[1] or 0) + 1 for match in matches), default=0)
    return f"{prefix}_{number}" if number else prefix


class ModelCheckpoint(Callback):
    """Writes `<prefix>-<epoch>_<step>.ckpt`, and removes only files that it wrote itself.

    `prefix` and `directory` may be functions of the run's state. Such a prefix is the whole name.
    """

    def __init__(
        self, prefix: Any = "CKP", directory: Any = None, config: CheckpointConfig | None = None
    ) -> None:
        if not callable(prefix) and (not isinstance(prefix, str) or "/" in prefix):
            raise ValueError(f"ModelCheckpoint: prefix must be a name without '/', got {prefix!r}")
        self._config = config or CheckpointConfig()
        self._prefix, self._directory = prefix, directory
        if not callable(directory):
            self._directory = Path(directory or ".").resolve()
            self._directory.mkdir(parents=True, exist_ok=True)
            self._prefix = prefix if callable(prefix) else _unused_prefix(self._directory, prefix)
        self.latest_ckpt_file_name = ""
        self._written: dict[Path, float] = {}  # with their times, oldest first
        self._state: Any = None
        self._last_step, self._last_time = 0, time.monotonic()

    def begin(self, run_context: RunContext) -> None:
        self._state = run_context.original_args()
        self._last_step = self._state.cur_step_num

    def step_end(self, run_context: RunContext) -> None:
        state, config = run_context.original_args(), self._config
        if steps := config.save_checkpoint_steps:
            is_due = state.cur_step_num - self._last_step >= steps
        else:
            is_due = 0 < (config.save_checkpoint_seconds or 0) < time.monotonic() - self._last_time
        if is_due:
            self._save(state)

    def end(self, run_context: RunContext) -> None:
        if (state := run_context.original_args()).cur_step_num != self._last_step:
            self._save(state)

    def __exit__(self, *exception: Any) -> None:
        if exception[0] and self._config.exception_save and "cur_epoch_num" in (self._state or ()):
            self._save(self._state, "_breakpoint")

    def _path_for(self, state: Any, mark: str) -> Path:
        directory = Path(self._directory(state)) if callable(self._directory) else self._directory
        directory.mkdir(parents=True, exist_ok=True)
        numbered = f"{self._prefix}-{state.cur_epoch_num}_{step_in_epoch(state)}"
        name = self._prefix(state) if callable(self._prefix) else numbered
        return directory / f"{name}{mark}.{self._config.format}"

    def _save(self, state: Any, mark: str = "") -> None:
        config, path = self._config, self._path_for(state, mark)
        appended = dict(config.append_dict)
        for name, count in (("epoch_num", state.cur_epoch_num), ("step_num", state.cur_step_num)):
            if name in appended:
                appended[name] += count
        train.save_checkpoint(
            state.train_network if config.saved_network is None else config.saved_network,
            str(path),
            append_dict=appended,
            enc_key=config.enc_key,
            crc_check=config.crc_check,
            format=config.format,
        )
        self.latest_ckpt_file_name = state.latest_ckpt_file = str(path)
        self._last_step, self._last_time = state.cur_step_num, time.monotonic()
        self._written.pop(path, None)
        self._written[path] = self._last_time
        for outdated in self._outdated():
            del self._written[outdated]
            outdated.unlink(missing_ok=True)

    def _outdated(self) -> list[Path]:
        """Asked only after a save has succeeded, so a failure never costs the last good file."""
        paths, times = list(self._written), list(self._written.values())
        count, minutes = (
            self._config.keep_checkpoint_max,
            self._config.keep_checkpoint_per_n_minutes,
        )
        if count or not minutes:
            return paths[: -(count or 1)]
        return paths[-2:-1] if len(paths) > 2 and times[-2] - times[-3] < 60 * minutes else []


class OnRequestExit(Callback):
    """On the signal, lets the step end, saves the network and stops. A later run loads it.

    The files are `<directory>/rank_0/<file_name>_train.*`, or `_eval.*`.
    """

    def __init__(
        self,
        save_ckpt: bool = True,
        save_mindir: bool = True,
        file_name: str = "Net",
        directory: str = "./",
        config_file: None = None,
        sig: int = signal.SIGTERM,
    ) -> None:
        if config_file is not None:
            raise NotImplementedError("OnRequestExit: Trivet lacks config_file; send the signal")
        self.save_ckpt, self.save_mindir, self.sig = save_ckpt, save_mindir, sig
        self._stem = Path(directory).resolve() / f"rank_{get_rank()}" / file_name
        self._is_requested = False

    def __enter__(self) -> Callback:
        self._is_requested = False
        self._handler = signal.signal(self.sig, lambda *_: setattr(self, "_is_requested", True))
        return self

    def __exit__(self, *exception: Any) -> None:
        signal.signal(self.sig, self._handler)

    def begin(self, run_context: RunContext) -> None:
        state = run_context.original_args()
        if self.save_ckpt and os.path.exists(path := f"{self._stem}_{state.mode}.ckpt"):
            train.load_checkpoint(path, state[f"{state.mode}_network"])

    def step_end(self, run_context: RunContext) -> None:
        if not self._is_requested:
            return
        run_context.request_stop()
        state = run_context.original_args()
        name = f"{self._stem}_{state.mode}"
        self._stem.parent.mkdir(parents=True, exist_ok=True)
        if self.save_ckpt:
            progress = {"epoch_num": state.get("cur_epoch_num", 1), "step_num": state.cur_step_num}
            train.save_checkpoint(state[f"{state.mode}_network"], name, append_dict=progress)
        if self.save_mindir:
            batch = state[f"{state.mode}_dataset_element"]
            inputs = batch if state.loss_fn is None else batch[:1]
            train.export(
                state.network.set_train(False), *inputs, file_name=name, file_format="MINDIR"
            )
