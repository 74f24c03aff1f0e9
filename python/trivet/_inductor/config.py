"""A program may set these or any others; none changes a result."""

from functools import partial
from types import SimpleNamespace

from ..compiler._hints import patched

coordinate_descent_tuning = freezing = max_autotune = False
epilogue_fusion = fx_graph_cache = True
cpp = SimpleNamespace()
triton = SimpleNamespace(cudagraphs=False, unique_kernel_names=True)

patch = partial(patched, globals())
