"""Pipelines of rows: a source, then `map`, `shuffle`, `batch` and the like."""

# ruff: noqa: F401

from .... import _lazy
from . import config, transforms, vision
from ._files import (
    Cifar10Dataset,
    Cifar100Dataset,
    FashionMnistDataset,
    ImageFolderDataset,
    KMnistDataset,
    MnistDataset,
)
from ._lines import CSVDataset, Shuffle, TextFileDataset
from ._pipeline import BatchInfo, Dataset, zip
from ._sources import GeneratorDataset, NumpySlicesDataset
from .samplers import (
    DistributedSampler,
    RandomSampler,
    Sampler,
    SequentialSampler,
    SubsetRandomSampler,
    SubsetSampler,
    WeightedRandomSampler,
)

__getattr__ = _lazy.importer(__name__, {})
