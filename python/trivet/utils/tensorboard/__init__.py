"""Writes logs for TensorBoard. As with PyTorch, the `tensorboard` package must be installed."""

try:
    from tensorboard.summary.writer.record_writer import RecordWriter
except ModuleNotFoundError as error:
    raise ImportError(f"utils.tensorboard needs `pip install tensorboard`: {error}") from error

from .writer import SummaryWriter

__all__ = ["RecordWriter", "SummaryWriter"]
