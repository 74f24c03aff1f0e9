"""Settings of PyTorch's tracer. A program may set these or any others; none changes a result."""

from functools import partial

from ..compiler._hints import patched

cache_size_limit = recompile_limit = 8
accumulated_cache_size_limit = accumulated_recompile_limit = 256
assume_static_by_default = automatic_dynamic_shapes = optimize_ddp = True
capture_dynamic_output_shape_ops = capture_scalar_outputs = suppress_errors = verbose = False

patch = partial(patched, globals())
