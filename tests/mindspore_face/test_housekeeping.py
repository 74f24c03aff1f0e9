"""What scripts call around their training."""

import pytest
from launcher import output_of

from trivet.compat import mindspore as ms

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


def test_memory_is_that_of_the_contexts_card():
    program = """
import mindspore as ms
from mindspore import hal, runtime

(ms.ops.ones(1 << 20) + 1).asnumpy()
print(hal.is_available("Ascend"), ms.device_context.ascend.device_count() > 0)
print(runtime.max_memory_allocated() >= 8 << 20 > hal.memory_allocated())
runtime.reset_peak_memory_stats()
print(hal.max_memory_allocated() == hal.memory_allocated(), hal.memory_reserved("CPU"))
try:
    from mindspore.nn.optim import FTRL
except ImportError as error:
    print(error)
"""
    assert output_of("--simulate", "Ascend910B4", "-c", program).splitlines() == [
        "True True",
        "True",
        "True 0",
        "cannot import name 'FTRL' from 'mindspore.nn.optim': Trivet lacks it",
    ]


def test_a_sink_goes_on_across_epochs():
    data = ms.dataset.NumpySlicesDataset([0, 1, 2], shuffle=False)
    helper = ms.DatasetHelper(data, sink_size=2)
    assert [[int(x) for (x,) in helper] for _ in range(3)] == [[0, 1], [2, 0], [1, 2]]
    take_steps = ms.data_sink(int, data, sink_size=2)
    assert [take_steps() for _ in range(3)] == [1, 0, 2]
    with pytest.raises(ValueError, match="the dataset is empty"):
        ms.data_sink(int, data.batch(4, drop_remainder=True))()


def test_an_epoch_in_sink_mode_has_sink_size_steps():
    program = """
import mindspore as ms

class Reader(ms.nn.Cell):
    def construct(self, x):
        print(int(x), end="")
        return x

def train(target, first_step=0, **options):
    ms.set_context(device_target=target)
    data = ms.dataset.NumpySlicesDataset([0, 1, 2], shuffle=False)
    data.set_init_step(first_step)
    ending = ms.train.LambdaCallback(on_train_epoch_end=lambda _: print(end="."))
    ms.Model(Reader()).train(3, data, ending, sink_size=2, **options)
    print()

train("Ascend", dataset_sink_mode=True)
train("Ascend", dataset_sink_mode=True, initial_epoch=1)
train("Ascend", dataset_sink_mode=True, first_step=3)
train("Ascend")
train("CPU", dataset_sink_mode=True)
"""
    printed = output_of("--device", "cpu", "-c", program).split()
    assert printed == ["01.20.12.", "20.12.", "0.12.", "012.012.012.", "012.012.012."]
