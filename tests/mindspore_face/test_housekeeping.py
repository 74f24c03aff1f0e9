"""What scripts call around their training."""

from launcher import output_of

PROGRAM = """
import mindspore as ms
from mindspore.ops.function import broadcast_to
from mindspore.version import __version__

ms.set_recursion_limit(2000)
print(__version__ == ms.__version__, broadcast_to is ms.ops.broadcast_to)
print(ms.async_ckpt_thread_status())
kept = ms.Tensor([1.0])[ms.Tensor([7])]
try:
    ms.runtime.synchronize()
except IndexError:
    print("waited")
"""


def test_synchronize_waits_for_the_device():
    assert output_of("--simulate", "Ascend910B4", "-c", PROGRAM) == "True True\nFalse\nwaited\n"
