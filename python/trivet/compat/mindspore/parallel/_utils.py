"""Private in MindSpore, but training cells that programs write for themselves import these."""

from functools import partial

from . import get_auto_parallel_context

_get_device_num = partial(get_auto_parallel_context, "device_num")
_get_global_rank = partial(get_auto_parallel_context, "global_rank")
_get_gradients_mean = partial(get_auto_parallel_context, "gradients_mean")
_get_parallel_mode = partial(get_auto_parallel_context, "parallel_mode")
