"""The messages of TensorBoard's dashboards. Each function gives the fields of one value."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from tensorboard.compat.proto.summary_pb2 import HistogramProto, SummaryMetadata
from tensorboard.plugins.custom_scalar import layout_pb2
from tensorboard.plugins.hparams import api_pb2, plugin_data_pb2
from tensorboard.plugins.pr_curve.plugin_data_pb2 import PrCurvePluginData
from tensorboard.util.tensor_util import make_tensor_proto

from ._media import Array, to_array

Fields = dict[str, Any]


def for_plugin(name: str, values: Any = None, content: Any = None) -> Fields:
    plugin = {"plugin_name": name, "content": content and content.SerializeToString()}
    tensor = None if values is None else make_tensor_proto(values)
    return {"metadata": SummaryMetadata(plugin_data=plugin), "tensor": tensor}


def scalar(value: Any, new_style: bool = False, double_precision: bool = False) -> Fields:
    array = to_array(value)
    if array.size != 1:
        raise AssertionError(f"a scalar must have one element, got the shape {array.shape}")
    if not new_style:
        return {"simple_value": float(array.item())}
    return for_plugin("scalars", array.reshape(()).astype("f8" if double_precision else "f4"))


def _geometric_edges() -> Array:
    """TensorFlow's: each is a tenth above the last, from 1e-12 to 1e20, on both sides of zero."""
    positive = np.cumprod([1e-12, *[1.1] * 800])
    positive = positive[positive < 1e20]
    return np.concatenate([-positive[::-1], [0], positive])


def histogram(values: Any, bins: Any, max_bins: int | None) -> Fields:
    flat = to_array(values).astype(float).ravel()
    is_default = isinstance(bins, str) and bins == "tensorflow"
    counts, edges = np.histogram(flat, _geometric_edges() if is_default else bins)
    if not counts.any():
        raise ValueError(f"the histogram is empty: none of {flat.size} values lies in a bin")
    if max_bins is not None and len(counts) > max_bins:
        starts = np.arange(0, len(counts), len(counts) // max_bins)
        counts, edges = np.add.reduceat(counts, starts), np.append(edges[starts], edges[-1])
    # A bucket is known by its upper edge alone, so an empty one in front gives the lowest edge.
    first, last = counts.nonzero()[0][[0, -1]]
    message = HistogramProto(
        min=flat.min(),
        max=flat.max(),
        num=flat.size,
        sum=flat.sum(),
        sum_squares=flat @ flat,
        bucket_limit=edges[first : last + 2].tolist(),
        bucket=[0, *counts[first : last + 1].tolist()],
    )
    return {"histo": message}


def precision_recall_rows(labels: Any, predictions: Any, thresholds: int, weights: Any) -> Array:
    """True and false positives, true and false negatives, precision and recall, by threshold."""
    truth = to_array(labels).astype(float)
    buckets = np.floor(to_array(predictions) * (thresholds - 1))
    weights = 1 if weights is None else to_array(weights)

    def at_or_above(amounts: Array) -> Array:
        counts, _ = np.histogram(buckets, thresholds, (0, thresholds - 1), weights=amounts)
        return counts[::-1].cumsum()[::-1]

    hits, alarms = at_or_above(truth * weights), at_or_above((1 - truth) * weights)
    precision, recall = hits / np.maximum(hits + alarms, 1e-7), hits / max(hits[0], 1e-7)
    return np.stack([hits, alarms, alarms[0] - alarms, hits[0] - hits, precision, recall])


def precision_recall(rows: Array) -> Fields:
    content = PrCurvePluginData(num_thresholds=rows.shape[1])
    return for_plugin("pr_curves", rows.astype("f4"), content)


def _chart(title: str, kind: str, tags: Sequence[str]) -> Any:
    if kind != "Margin":
        return layout_pb2.Chart(title=title, multiline={"tag": tags})
    series = dict(zip(("value", "lower", "upper"), tags, strict=True))
    return layout_pb2.Chart(title=title, margin={"series": [series]})


def chart_layout(layout: Mapping[str, Mapping[str, Sequence[Any]]]) -> Fields:
    categories = [
        {"title": name, "chart": [_chart(title, *chart) for title, chart in charts.items()]}
        for name, charts in layout.items()
    ]
    return for_plugin("custom_scalars", layout_pb2.Layout(category=categories).SerializeToString())


def _setting(name: str, value: Any) -> tuple[int, Fields]:
    if isinstance(value, str):
        return api_pb2.DATA_TYPE_STRING, {"string_value": value}
    if isinstance(value, bool):
        return api_pb2.DATA_TYPE_BOOL, {"bool_value": value}
    if not hasattr(value, "__float__"):
        raise ValueError(f"the hyperparameter {name!r} must be a number or a str, got {value!r}")
    return api_pb2.DATA_TYPE_FLOAT64, {"number_value": float(value)}


def hyperparameters(
    settings: Mapping[str, Any], metrics: Mapping[str, Any], domains: Mapping[str, Sequence[Any]]
) -> dict[str, Fields]:
    """The three values of a finished trial, by their tags."""
    start, experiment = plugin_data_pb2.SessionStartInfo(), api_pb2.Experiment()
    for name, value in settings.items():
        if value is None:
            continue
        kind, fields = _setting(name, value)
        setattr(start.hparams[name], *fields.popitem())
        info = experiment.hparam_infos.add(name=name, type=kind)
        for choice in domains.get(name, ()):
            info.domain_discrete.values.add(**_setting(name, choice)[1])
    for name in metrics:
        experiment.metric_infos.add(name={"tag": name})
    end = plugin_data_pb2.SessionEndInfo(status=api_pb2.STATUS_SUCCESS)
    parts = {"experiment": experiment, "session_start_info": start, "session_end_info": end}
    return {
        f"_hparams_/{name}": for_plugin(
            "hparams", content=plugin_data_pb2.HParamsPluginData(**{name: part})
        )
        for name, part in parts.items()
    }
