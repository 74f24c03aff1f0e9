"""Cells: layers, losses, optimizers, and the wrappers that train them."""

# ruff: noqa: F401, F403

from .... import _lazy
from .cell import Cell
from .dynamic_lr import (
    cosine_decay_lr,
    exponential_decay_lr,
    inverse_decay_lr,
    natural_exp_decay_lr,
    piecewise_constant_lr,
    polynomial_decay_lr,
    warmup_lr,
)
from .layer import *
from .learning_rate_schedule import (
    CosineDecayLR,
    ExponentialDecayLR,
    InverseDecayLR,
    LearningRateSchedule,
    NaturalExpDecayLR,
    PolynomialDecayLR,
    WarmUpLR,
)
from .loss import *
from .optim import *
from .utils import no_init_parameters
from .wrap import *

__getattr__ = _lazy.importer(
    __name__,
    {
        "graph_cell": ["GraphCell"],
        "metrics": [
            "Metric",
            "*Accuracy",
            "Loss",
            "MAE",
            "MSE",
            "Precision",
            "Recall",
            "F1",
            "Fbeta",
            "Perplexity",
            "ConfusionMatrix",
            "ROC",
            "auc",
            "get_metric_fn",
            "rearrange_inputs",
        ],
    },
)
