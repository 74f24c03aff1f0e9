from ... import _lazy
from .data_parallel import DataParallel, data_parallel

__all__ = ["DataParallel", "DistributedDataParallel", "data_parallel"]
__getattr__ = _lazy.importer(__name__, {"distributed": ["DistributedDataParallel"]})
