"""The loops that train and evaluate a network."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from .. import _checks, context, nn, parallel
from . import amp, callback
from .callback._callback import CallbackParameters
from .dataset_helper import endless
from .metrics import Loss, get_metrics


class _Run:
    """One training or evaluation, as its callbacks see it."""

    def __init__(self, callbacks: list[callback.Callback], **state: Any) -> None:
        self.callbacks = callbacks
        self.state = CallbackParameters(state, list_callback=callbacks)
        self.context = callback.RunContext(self.state)

    def notify(self, event: str) -> None:
        for each in self.callbacks:
            getattr(each, f"on_{self.state.mode}_{event}")(self.context)

    def step(self, network: Any, batch: Any) -> None:
        state, is_training = self.state, self.state.mode == "train"
        state.cur_step_num += 1
        state[f"{state.mode}_dataset_element"] = batch
        self.notify("step_begin")
        if is_training != network.training or (is_training and not state.network.training):
            network.set_train(is_training)  # a callback may have evaluated in between
        state.net_outputs = network(*batch)


@contextmanager
def _entered(callbacks: Any) -> Iterator[list[callback.Callback]]:
    given = list(callbacks) if isinstance(callbacks, (list, tuple)) else [callbacks]
    given = [] if callbacks is None else given
    with ExitStack() as stack:
        for each in given:
            if not isinstance(each, callback.Callback):
                raise TypeError(f"a callback must be a Callback, got {type(each).__name__}")
            stack.enter_context(each)
        yield given


def _size_of(dataset: Any) -> int:
    if not (size := dataset.get_dataset_size()):
        raise ValueError("the dataset is empty: it may have fewer rows than one whole batch")
    return size


def _watches_evaluation(each: callback.Callback) -> bool:
    """Of the built-in callbacks, only the timer takes part in the evaluations of `fit`."""
    is_built_in = type(each).__module__.startswith(callback.__name__)
    return not is_built_in or isinstance(each, (callback.TimeMonitor, callback.LambdaCallback))


def _steps_in_a_sink(is_sink_mode: bool, sink_size: int) -> int | None:
    """The length of an epoch, where that is not the dataset's. MindSpore's CPU has no sink mode."""
    if sink_size == -1:
        return None
    _checks.whole(sink_size, "sink_size")
    return sink_size if is_sink_mode and context.get_context("device_target") != "CPU" else None


class Model:
    """Trains, evaluates and runs a network. Callbacks see every step, in sink mode too."""

    def __init__(
        self,
        network: Any,
        loss_fn: Any = None,
        optimizer: Any = None,
        metrics: Any = None,
        eval_network: Any = None,
        eval_indexes: list[int] | None = None,
        amp_level: str = "O0",
        boost_level: str = "O0",
        *,
        boost_config_dict: Any = None,
        **amp_settings: Any,
    ) -> None:
        self._network, self._loss_fn, self._optimizer = network, loss_fn, optimizer
        self._loss_scale_manager = amp_settings.get("loss_scale_manager")
        self._metrics = get_metrics(metrics)
        if optimizer is not None:
            self._train_network = amp.build_train_network(
                network, optimizer, loss_fn, amp_level, boost_level, **amp_settings
            )
        elif amp_level != "O0" or self._loss_scale_manager is not None:
            raise ValueError("Model: amp_level and loss_scale_manager need an optimizer")
        else:
            self._train_network = network if loss_fn is None else nn.WithLossCell(network, loss_fn)

        if eval_indexes is not None and len(eval_indexes) != 3:
            raise ValueError(f"eval_indexes locate loss, prediction and label, got {eval_indexes}")
        self._eval_network, self._eval_indexes = eval_network, eval_indexes
        if self._metrics and eval_network is None:
            if loss_fn is None:
                raise ValueError("Model: metrics need a loss_fn or an eval_network")
            self._eval_network, self._eval_indexes = nn.WithEvalCell(network, loss_fn), [0, 1, 2]

    @property
    def train_network(self) -> Any:
        return self._train_network

    @property
    def eval_network(self) -> Any:
        return self._eval_network

    @property
    def predict_network(self) -> Any:
        return self._network

    def build(self, *args: Any, **kwargs: Any) -> None:
        """There is nothing to compile ahead of a run."""

    def train(
        self,
        epoch: int,
        train_dataset: Any,
        callbacks: Any = None,
        dataset_sink_mode: bool = False,
        sink_size: int = -1,
        initial_epoch: int = 0,
    ) -> None:
        self.fit(
            epoch,
            train_dataset,
            callbacks=callbacks,
            dataset_sink_mode=dataset_sink_mode,
            sink_size=sink_size,
            initial_epoch=initial_epoch,
        )

    def fit(
        self,
        epoch: int,
        train_dataset: Any,
        valid_dataset: Any = None,
        valid_frequency: int | list[int] = 1,
        callbacks: Any = None,
        dataset_sink_mode: bool = False,
        valid_dataset_sink_mode: bool = False,
        sink_size: int = -1,
        initial_epoch: int = 0,
    ) -> None:
        """Trains up to `epoch`, from `initial_epoch` or from the dataset's `set_init_step`."""
        sunk = _steps_in_a_sink(dataset_sink_mode, sink_size)
        size = sunk or _size_of(train_dataset)
        _checks.whole(initial_epoch, "initial_epoch", least=0)
        first_step = train_dataset.get_init_step() or initial_epoch * size
        first_epoch = first_step // size
        _checks.whole(epoch, "epoch", least=first_epoch + 1)
        if valid_dataset is not None and not self._metrics:
            raise ValueError("Model: a valid_dataset needs metrics")
        if isinstance(valid_frequency, int):
            valid_frequency = list(range(valid_frequency, epoch + 1, valid_frequency))
        with _entered(callbacks) as entered:
            run = _Run(
                entered,
                **self._shared_state("train", size),
                train_dataset=train_dataset,
                train_dataset_element=None,
                epoch_num=epoch - first_epoch,
                cur_step_num=train_dataset.get_init_step(),
                latest_ckpt_file=None,
            )
            batches = train_dataset._iterator_from(first_step)
            stream = endless(train_dataset, batches)
            run.notify("begin")
            for run.state.cur_epoch_num in range(first_epoch + 1, epoch + 1):
                if sunk:
                    steps_left = run.state.cur_epoch_num * sunk - first_step
                    batches = itertools.islice(stream, min(sunk, steps_left))
                is_evaluated = run.state.cur_epoch_num in valid_frequency
                self._train_epoch(run, batches, valid_dataset if is_evaluated else None)
                if run.context.get_stop_requested():
                    break
            run.notify("end")

    def _shared_state(self, mode: str, batch_num: int) -> dict[str, Any]:
        return {
            "mode": mode,
            "batch_num": batch_num,
            "network": self._network,
            "train_network": self._train_network,
            "eval_network": self._eval_network,
            "loss_fn": self._loss_fn,
            "optimizer": self._optimizer,
            "dataset_sink_mode": False,
            "parallel_mode": parallel.get_auto_parallel_context("parallel_mode"),
            "device_number": parallel.get_auto_parallel_context("device_num"),
        }

    def _train_epoch(self, run: _Run, batches: Any, valid_dataset: Any) -> None:
        manager = self._loss_scale_manager
        self._train_network.set_train()
        run.notify("epoch_begin")
        for batch in batches:
            if self._loss_fn is not None and len(batch) != 2:
                raise ValueError(
                    f"with a loss_fn, a batch is data and label, got {len(batch)} columns"
                )
            run.step(self._train_network, batch)
            if manager is not None and manager.get_drop_overflow_update():
                manager.update_loss_scale(bool(run.state.net_outputs[1]))
            run.notify("step_end")
            if run.context.get_stop_requested():
                break
        if valid_dataset is not None:
            watching = list(filter(_watches_evaluation, run.callbacks))
            found = self._evaluate(valid_dataset, watching, cur_epoch_num=run.state.cur_epoch_num)
            run.state.update(metrics=found.metrics, eval_results=found.eval_results)
        run.notify("epoch_end")
        for name in ("metrics", "eval_results"):
            run.state.pop(name, None)

    def eval(
        self, valid_dataset: Any, callbacks: Any = None, dataset_sink_mode: bool = False
    ) -> dict[str, Any]:
        if not self._metrics:
            raise ValueError("Model: eval needs metrics")
        with _entered(callbacks) as entered:
            return self._evaluate(valid_dataset, entered).metrics

    def _evaluate(self, dataset: Any, callbacks: list[Any], **more: Any) -> CallbackParameters:
        shared = self._shared_state("eval", _size_of(dataset))
        run = _Run(callbacks, **shared, **more, valid_dataset=dataset, cur_step_num=0)
        extra = {"eval_loss": Loss()} if self._eval_indexes else {}
        for metric in self._metrics.values():
            metric.clear()
        self._eval_network.set_train(False)
        run.notify("begin")
        run.notify("epoch_begin")
        for batch in dataset._iterator_from(0):
            run.step(self._eval_network, batch)
            run.notify("step_end")
            for metric in itertools.chain(self._metrics.values(), extra.values()):
                metric.update(*self._inputs_of(metric, run.state.net_outputs))
            if run.context.get_stop_requested():
                break
        run.notify("epoch_end")
        run.state.metrics = {name: metric.eval() for name, metric in self._metrics.items()}
        run.state.eval_results = run.state.metrics | {k: v.eval() for k, v in extra.items()}
        run.notify("end")
        return run.state

    def _inputs_of(self, metric: Any, outputs: Any) -> Any:
        if self._eval_indexes is None:
            return outputs if isinstance(outputs, tuple) else (outputs,)
        loss, *others = (outputs[index] for index in self._eval_indexes)
        return [loss] if isinstance(metric, Loss) else others

    def predict(self, *predict_data: Any) -> Any:
        return self._network.set_train(False)(*predict_data)
