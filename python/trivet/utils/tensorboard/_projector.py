"""The files of TensorBoard's projector, which reads embeddings from beside the log."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from google.protobuf import text_format
from PIL import Image
from tensorboard.compat import tf
from tensorboard.plugins.projector.projector_config_pb2 import ProjectorConfig

from ._media import encoded, picture, to_array


def _table(rows: Sequence[Sequence[Any]]) -> bytes:
    return "".join("\t".join(map(str, row)) + "\n" for row in rows).encode()


def _sprite(images: Any) -> bytes:
    """The projector wants a square of thumbnails."""
    columns = math.ceil(math.sqrt(len(images)))
    grid = picture(images, "NCHW", columns).convert("RGB")
    square = Image.new("RGB", (grid.width, columns * images.shape[2]))
    square.paste(grid)
    return encoded([square], "PNG")


class Projector:
    def __init__(self, folder: str) -> None:
        self._folder, self._config = folder, ProjectorConfig()

    def _write(self, path: str, contents: bytes) -> str:
        whole = f"{self._folder}/{path}"
        tf.io.gfile.makedirs(whole.rpartition("/")[0])
        with tf.io.gfile.GFile(whole, "wb") as file:
            file.write(contents)
        return path

    def add(self, tag: str, step: int, points: Any, labels: Any, header: Any, images: Any) -> None:
        points = to_array(points)
        if points.ndim != 2 or any(
            len(x) != len(points) for x in (labels, images) if x is not None
        ):
            raise AssertionError(
                f"an embedding must be a matrix with a row for each label, got {points.shape}"
            )
        escaped = tag.replace("%", "%25").replace("/", "%2f").replace("\\", "%5c")
        place = f"{step:05}/{escaped}"
        entry = self._config.embeddings.add(tensor_name=f"{tag}:{step:05}")
        entry.tensor_path = self._write(f"{place}/tensors.tsv", _table(points.tolist()))
        if labels is not None:
            rows = [header, *labels] if header else [[label] for label in labels]
            entry.metadata_path = self._write(f"{place}/metadata.tsv", _table(rows))
        if images is not None:
            entry.sprite.image_path = self._write(f"{place}/sprite.png", _sprite(images))
            entry.sprite.single_image_dim.extend([images.shape[3], images.shape[2]])
        self._write("projector_config.pbtxt", text_format.MessageToString(self._config).encode())
