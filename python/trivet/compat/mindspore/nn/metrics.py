"""Where the metrics were before they moved to `train`."""

from ..train.metrics import *  # noqa: F403
