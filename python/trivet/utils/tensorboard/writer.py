"""`SummaryWriter`, which keeps the event files of one run."""

from __future__ import annotations

import os
import socket
import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from PIL.Image import Image
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.summary.writer.event_file_writer import EventFileWriter

from . import _media, _summaries
from ._graph import graph_of
from ._projector import Projector

_Step = int | None
_Time = float | None


def _image_fields(image: Image, contents: bytes) -> _summaries.Fields:
    sizes = {"height": image.height, "width": image.width, "colorspace": len(image.getbands())}
    return {"image": {**sizes, "encoded_image_string": contents}}


def _png_fields(image: Image) -> _summaries.Fields:
    return _image_fields(image, _media.encoded([image], "PNG"))


class SummaryWriter:
    """Without a `log_dir`, it writes to a new folder in `runs`, named by the time and `comment`."""

    def __init__(
        self,
        log_dir: str | os.PathLike[str] | None = None,
        comment: str = "",
        purge_step: _Step = None,
        max_queue: int = 10,
        flush_secs: int = 120,
        filename_suffix: str = "",
    ) -> None:
        if not log_dir:
            name = f"{time.strftime('%b%d_%H-%M-%S')}_{socket.gethostname()}{comment}"
            log_dir = os.path.join("runs", name)
        self.log_dir = log_dir
        self._options = max_queue, flush_secs, filename_suffix
        self._files: dict[str, Any] = {}  # by the folder inside `log_dir`
        self._projector = Projector(str(log_dir))
        self._file()
        if purge_step is not None:
            self._add_event(purge_step, session_log=SessionLog(status=SessionLog.START))

    def get_logdir(self) -> str | os.PathLike[str]:
        return self.log_dir

    def _file(self, run: str = "") -> Any:
        if run not in self._files:
            self._files[run] = EventFileWriter(os.path.join(self.log_dir, run), *self._options)
        return self._files[run]

    def _add_event(self, step: _Step, walltime: _Time = None, run: str = "", **fields: Any) -> None:
        walltime = time.time() if walltime is None else walltime
        step = None if step is None else int(step)
        self._file(run).add_event(Event(wall_time=walltime, step=step, **fields))

    def _add(
        self, tag: str, fields: _summaries.Fields, step: _Step, walltime: _Time, run: str = ""
    ) -> None:
        self._add_event(step, walltime, run, summary={"value": [{"tag": tag, **fields}]})

    def add_scalar(
        self,
        tag: str,
        scalar_value: Any,
        global_step: _Step = None,
        walltime: _Time = None,
        new_style: bool = False,
        double_precision: bool = False,
    ) -> None:
        fields = _summaries.scalar(scalar_value, new_style, double_precision)
        self._add(tag, fields, global_step, walltime)

    def add_scalars(
        self,
        main_tag: str,
        tag_scalar_dict: Mapping[str, Any],
        global_step: _Step = None,
        walltime: _Time = None,
    ) -> None:
        """Each entry is a run of its own, so that one chart shows them all."""
        for name, value in tag_scalar_dict.items():
            run = f"{main_tag.replace('/', '_')}_{name}"
            self._add(main_tag, _summaries.scalar(value), global_step, walltime, run)

    def add_hparams(
        self,
        hparam_dict: dict[str, Any],
        metric_dict: dict[str, Any],
        hparam_domain_discrete: Mapping[str, Sequence[Any]] | None = None,
        run_name: str | None = None,
        global_step: _Step = None,
    ) -> None:
        if not isinstance(hparam_dict, dict) or not isinstance(metric_dict, dict):
            raise TypeError("add_hparams: hparam_dict and metric_dict must be dicts")
        values = _summaries.hyperparameters(hparam_dict, metric_dict, hparam_domain_discrete or {})
        values |= {name: _summaries.scalar(value) for name, value in metric_dict.items()}
        with SummaryWriter(os.path.join(self.log_dir, run_name or str(time.time()))) as trial:
            for tag, fields in values.items():
                trial._add(tag, fields, global_step, None)

    def add_text(
        self, tag: str, text_string: str, global_step: _Step = None, walltime: _Time = None
    ) -> None:
        fields = _summaries.for_plugin("text", [text_string.encode()])
        self._add(f"{tag}/text_summary", fields, global_step, walltime)

    def add_tensor(
        self, tag: str, tensor: Any, global_step: _Step = None, walltime: _Time = None
    ) -> None:
        fields = _summaries.for_plugin("tensor", _media.to_array(tensor))
        self._add(tag, fields, global_step, walltime)

    def add_histogram(
        self,
        tag: str,
        values: Any,
        global_step: _Step = None,
        bins: Any = "tensorflow",
        walltime: _Time = None,
        max_bins: int | None = None,
    ) -> None:
        self._add(tag, _summaries.histogram(values, bins, max_bins), global_step, walltime)

    def add_pr_curve(
        self,
        tag: str,
        labels: Any,
        predictions: Any,
        global_step: _Step = None,
        num_thresholds: int = 127,
        weights: Any = None,
        walltime: _Time = None,
    ) -> None:
        count = min(num_thresholds, 127)  # the most that the dashboard reads
        rows = _summaries.precision_recall_rows(labels, predictions, count, weights)
        self._add(tag, _summaries.precision_recall(rows), global_step, walltime)

    def add_custom_scalars(self, layout: Mapping[str, Mapping[str, Sequence[Any]]]) -> None:
        """`layout` is like {category: {title: ["Multiline" or "Margin", tags]}}."""
        self._add("custom_scalars__config__", _summaries.chart_layout(layout), None, None)

    def add_image(
        self,
        tag: str,
        img_tensor: Any,
        global_step: _Step = None,
        walltime: _Time = None,
        dataformats: str = "CHW",
    ) -> None:
        self._add(tag, _png_fields(_media.picture(img_tensor, dataformats)), global_step, walltime)

    def add_images(
        self,
        tag: str,
        img_tensor: Any,
        global_step: _Step = None,
        walltime: _Time = None,
        dataformats: str = "NCHW",
    ) -> None:
        self.add_image(tag, img_tensor, global_step, walltime, dataformats)

    def add_image_with_boxes(
        self,
        tag: str,
        img_tensor: Any,
        box_tensor: Any,
        global_step: _Step = None,
        walltime: _Time = None,
        rescale: float = 1,
        dataformats: str = "CHW",
        labels: Sequence[str] | str | None = None,
    ) -> None:
        image = _media.picture(img_tensor, dataformats)
        _media.draw_boxes(image, box_tensor, [labels] if isinstance(labels, str) else labels)
        image = image.resize((int(image.width * rescale), int(image.height * rescale)))
        self._add(tag, _png_fields(image), global_step, walltime)

    def add_figure(
        self,
        tag: str,
        figure: Any,
        global_step: _Step = None,
        close: bool = True,
        walltime: _Time = None,
    ) -> None:
        figures = figure if isinstance(figure, list) else [figure]
        pixels = np.stack([_media.rendered(each, close) for each in figures])
        self.add_image(tag, pixels, global_step, walltime, "NHWC")

    def add_video(
        self,
        tag: str,
        vid_tensor: Any,
        global_step: _Step = None,
        fps: float = 4,
        walltime: _Time = None,
    ) -> None:
        """`vid_tensor` is [clips, time, channels, height, width]."""
        moments = _media.to_array(vid_tensor).swapaxes(0, 1)
        frames = [_media.picture(moment, "NCHW") for moment in moments]
        contents = _media.encoded(frames, "GIF", duration=1000 / fps, loop=0)
        self._add(tag, _image_fields(frames[0], contents), global_step, walltime)

    def add_audio(
        self,
        tag: str,
        snd_tensor: Any,
        global_step: _Step = None,
        sample_rate: int = 44100,
        walltime: _Time = None,
    ) -> None:
        samples = _media.to_array(snd_tensor).squeeze()
        if samples.ndim != 1:
            raise AssertionError(f"a sound must have one channel, got the shape {samples.shape}")
        audio = {
            "sample_rate": sample_rate,
            "num_channels": 1,
            "length_frames": len(samples),
            "encoded_audio_string": _media.wav_of(samples, sample_rate),
            "content_type": "audio/wav",
        }
        self._add(tag, {"audio": audio}, global_step, walltime)

    def add_embedding(
        self,
        mat: Any,
        metadata: Sequence[Any] | None = None,
        label_img: Any = None,
        global_step: _Step = None,
        tag: str = "default",
        metadata_header: Sequence[str] | None = None,
    ) -> None:
        self._projector.add(tag, int(global_step or 0), mat, metadata, metadata_header, label_img)

    def add_graph(
        self,
        model: Any,
        input_to_model: Any = None,
        verbose: bool = False,
        use_strict_trace: bool = True,
    ) -> None:
        """Shows the ops through which a gradient can flow, in evaluation mode."""
        is_several = isinstance(input_to_model, (tuple, list))
        graph = graph_of(model, input_to_model if is_several else [input_to_model])
        if verbose:
            print(graph)
        self._add_event(None, graph_def=graph.SerializeToString())

    def flush(self) -> None:
        for file in self._files.values():
            file.flush()

    def close(self) -> None:
        """A later call opens new files."""
        while self._files:
            self._files.popitem()[1].close()

    def __enter__(self) -> SummaryWriter:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
