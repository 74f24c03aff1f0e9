"""Where libraries look for the class of a compiled module, in order to unwrap it."""

from ..compiler._regions import OptimizedModule

__all__ = ["OptimizedModule"]
