"""Scores that accumulate over batches, on the host."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from .. import _checks


class Metric:
    """`clear` starts it, `update` adds a batch, and `eval` gives the score so far."""

    indexes: list[int] | None = None

    def clear(self) -> None:
        raise NotImplementedError

    def update(self, *inputs: Any) -> None:
        raise NotImplementedError

    def eval(self) -> Any:
        raise NotImplementedError

    def set_indexes(self, indexes: list[int]) -> Metric:
        """Picks the arguments of `update` that count, and their order."""
        self.indexes = indexes
        return self

    def _convert_data(self, data: Any) -> np.ndarray:
        return np.asarray(data.asnumpy() if hasattr(data, "asnumpy") else data)

    def __call__(self, *inputs: Any) -> Any:
        self.clear()
        self.update(*inputs)
        return self.eval()


def rearrange_inputs(func: Callable[..., Any]) -> Callable[..., Any]:
    """Makes an `update` follow `set_indexes`."""

    def update(self: Metric, *inputs: Any) -> Any:
        return func(self, *([inputs[i] for i in self.indexes] if self.indexes else inputs))

    return update


class _Ratio(Metric):
    """The quotient of two sums over the batches."""

    _terms: Callable[..., tuple[Any, Any]]
    _input_count = 2

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self._sums: list[Any] = []

    @rearrange_inputs
    def update(self, *inputs: Any) -> None:
        if len(inputs) != self._input_count:
            name = type(self).__name__
            raise ValueError(f"{name} takes {self._input_count} inputs, got {len(inputs)}")
        terms = self._terms(*map(self._convert_data, inputs))
        self._sums = [sum(pair) for pair in zip(self._sums or (0, 0), terms, strict=True)]

    def _totals(self) -> list[Any]:
        if not self._sums:
            raise RuntimeError(f"{type(self).__name__} has seen no samples: call update first")
        return self._sums

    def eval(self) -> Any:
        numerator, denominator = self._totals()
        return float(numerator / denominator)


def _class_indices(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Labels may be one-hot. The classes are along the second dim."""
    if labels.shape == scores.shape and scores.ndim > 1:
        return labels.argmax(1)
    if scores.ndim < 2 or labels.shape != scores.shape[:1] + scores.shape[2:]:
        raise ValueError(f"scores of shape {scores.shape} do not fit labels of {labels.shape}")
    return labels.astype(np.int64)


class Loss(_Ratio):
    _input_count = 1

    def _terms(self, loss: np.ndarray) -> tuple[Any, Any]:
        return loss.mean(dtype=np.float64), 1


class MAE(_Ratio):
    def _terms(self, predicted: np.ndarray, labels: np.ndarray) -> tuple[Any, Any]:
        return np.abs(labels.reshape(predicted.shape) - predicted).sum(), len(labels)


class MSE(_Ratio):
    def _terms(self, predicted: np.ndarray, labels: np.ndarray) -> tuple[Any, Any]:
        return np.square(labels.reshape(predicted.shape) - predicted).sum(), len(labels)


class Accuracy(_Ratio):
    def __init__(self, eval_type: str = "classification") -> None:
        super().__init__()
        self._type = _checks.one_of(eval_type, "eval_type", ("classification", "multilabel"))

    def _terms(self, scores: np.ndarray, labels: np.ndarray) -> tuple[Any, Any]:
        if self._type == "multilabel":
            hits = (scores == labels).all(1)
        else:
            hits = _class_indices(scores, labels) == scores.argmax(1)
        return hits.sum(), hits.size


class TopKCategoricalAccuracy(_Ratio):
    def __init__(self, k: int) -> None:
        super().__init__()
        self.k = _checks.whole(k, "k")

    def _terms(self, scores: np.ndarray, labels: np.ndarray) -> tuple[Any, Any]:
        best = np.argsort(-scores, 1, kind="stable")[:, : self.k]
        is_column = labels.shape == (len(scores), 1)
        classes = labels if is_column else _class_indices(scores, labels)[:, None]
        return (best == classes).sum(), len(labels)


class Top1CategoricalAccuracy(TopKCategoricalAccuracy):
    def __init__(self) -> None:
        super().__init__(1)


class Top5CategoricalAccuracy(TopKCategoricalAccuracy):
    def __init__(self) -> None:
        super().__init__(5)


class _PerClass(_Ratio):
    """True positives over a weighted mean of the actual and the predicted positives."""

    def __init__(self, actual_share: float, eval_type: str = "classification") -> None:
        super().__init__()
        _checks.one_of(eval_type, "eval_type", ["classification"])
        self._actual_share = actual_share

    def _terms(self, scores: np.ndarray, labels: np.ndarray) -> tuple[Any, Any]:
        actual, predicted = _class_indices(scores, labels).ravel(), scores.argmax(1).ravel()
        classes = scores.shape[1]
        if actual.max() >= classes:
            raise ValueError(f"labels must be below {classes}, got {actual.max()}")
        hits, actuals, predictions = (
            np.bincount(each, minlength=classes)
            for each in (actual[actual == predicted], actual, predicted)
        )
        return hits, self._actual_share * actuals + (1 - self._actual_share) * predictions

    def eval(self, average: bool = False) -> Any:
        hits, positives = self._totals()
        scores = hits / np.where(positives > 0, positives, 1)
        return scores.mean() if average else scores


class Precision(_PerClass):
    def __init__(self, eval_type: str = "classification") -> None:
        super().__init__(0.0, eval_type)


class Recall(_PerClass):
    def __init__(self, eval_type: str = "classification") -> None:
        super().__init__(1.0, eval_type)


class Fbeta(_PerClass):
    def __init__(self, beta: float) -> None:
        super().__init__(_checks.positive(beta, "beta") ** 2 / (1 + beta**2))


class F1(Fbeta):
    def __init__(self) -> None:
        super().__init__(1.0)


class Perplexity(_Ratio):
    """Takes probabilities, with the classes along the last dim."""

    def __init__(self, ignore_label: int | None = None) -> None:
        super().__init__()
        self.ignore_label = ignore_label

    def _terms(self, probabilities: np.ndarray, labels: np.ndarray) -> tuple[Any, Any]:
        rows, labels = probabilities.reshape(labels.size, -1), labels.ravel().astype(np.int64)
        counted = np.flatnonzero(labels != self.ignore_label)
        return -np.log(np.maximum(rows[counted, labels[counted]], 1e-10)).sum(), len(counted)

    def eval(self) -> float:
        return math.exp(super().eval())


class ConfusionMatrix(_Ratio):
    """A row for each actual class. Predictions are scores by class, or one for the second class."""

    _summed_axes: ClassVar = {"no_norm": (), "target": 1, "prediction": 0, "all": None}

    def __init__(
        self, num_classes: int, normalize: str = "no_norm", threshold: float = 0.5
    ) -> None:
        super().__init__()
        self.num_classes, self.threshold = _checks.whole(num_classes, "num_classes"), threshold
        self.normalize = _checks.one_of(normalize, "normalize", self._summed_axes)

    def _terms(self, scores: np.ndarray, labels: np.ndarray) -> tuple[Any, Any]:
        if scores.ndim > labels.ndim:
            scores = scores.argmax(1)
        elif scores.dtype.kind == "f":
            scores = scores >= self.threshold
        counts = np.zeros((self.num_classes, self.num_classes))
        np.add.at(counts, (labels.astype(np.int64), scores.astype(np.int64)), 1)
        return counts, labels.size

    def eval(self) -> np.ndarray:
        counts, _ = self._totals()
        if self.normalize == "no_norm":
            return counts
        return counts / np.maximum(counts.sum(self._summed_axes[self.normalize], keepdims=True), 1)


class ROC(Metric):
    """The false and the true positive rate at each threshold: a curve for each class, or one."""

    def __init__(self, class_num: int | None = None, pos_label: int | None = None) -> None:
        self.class_num, self.pos_label = class_num, pos_label
        self.clear()

    def clear(self) -> None:
        self._batches: list[list[np.ndarray]] = []

    @rearrange_inputs
    def update(self, scores: Any, labels: Any) -> None:
        self._batches.append([self._convert_data(x).copy() for x in (scores, labels)])

    def eval(self) -> tuple[Any, ...]:
        if not self._batches:
            raise RuntimeError("ROC has seen no samples: call update first")
        scores, labels = map(np.concatenate, zip(*self._batches, strict=True))
        if scores.ndim == labels.ndim:
            positive = 1 if self.pos_label is None else self.pos_label
            return _curve(scores.ravel(), labels.ravel() == positive)
        by_class = enumerate(np.moveaxis(scores, 1, 0))
        curves = [_curve(own.ravel(), labels.ravel() == label) for label, own in by_class]
        return tuple(map(list, zip(*curves, strict=True)))


def _curve(scores: np.ndarray, is_positive: np.ndarray) -> tuple[Any, ...]:
    if is_positive.all() or not is_positive.any():
        raise ValueError("ROC: each class needs both positive and negative samples")
    thresholds = np.unique(scores)[::-1]
    thresholds = np.concatenate([thresholds[:1] + 1, thresholds])
    groups = np.sort(scores[~is_positive]), np.sort(scores[is_positive])
    return *(1 - np.searchsorted(each, thresholds) / len(each) for each in groups), thresholds


def auc(x: Any, y: Any, reorder: bool = False) -> Any:
    """The area under the straight lines between the points."""
    order = np.lexsort((y, x)) if reorder else slice(None)
    steps, y = np.diff(np.asarray(x)[order]), np.asarray(y)[order]
    if (steps < 0).any() and (steps > 0).any():
        raise ValueError("auc: x must rise or fall throughout, unless reorder=True")
    return np.sum(np.abs(steps) * (y[1:] + y[:-1]) / 2)


_BY_NAME: dict[str, type[Metric]] = {
    "acc": Accuracy,
    "accuracy": Accuracy,
    "topk": TopKCategoricalAccuracy,
    "top_1_accuracy": Top1CategoricalAccuracy,
    "top_5_accuracy": Top5CategoricalAccuracy,
    "precision": Precision,
    "recall": Recall,
    "F1": F1,
    "loss": Loss,
    "mae": MAE,
    "mse": MSE,
    "perplexity": Perplexity,
    "confusion_matrix": ConfusionMatrix,
}


def get_metric_fn(name: str, *args: Any, **kwargs: Any) -> Metric:
    if name not in _BY_NAME:
        raise KeyError(f"Trivet has the metrics {', '.join(_BY_NAME)}, got {name!r}")
    return _BY_NAME[name](*args, **kwargs)


def get_metrics(metrics: Any) -> dict[str, Metric]:
    """Takes a set of names, a dict of Metrics, or None."""
    if metrics is None or isinstance(metrics, set):
        return {name: get_metric_fn(name) for name in sorted(metrics or ())}
    if not isinstance(metrics, dict) or not all(isinstance(m, Metric) for m in metrics.values()):
        raise TypeError(f"metrics must be a set of names or a dict of Metrics, got {metrics!r}")
    return metrics
