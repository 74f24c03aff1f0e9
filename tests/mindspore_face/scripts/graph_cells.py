"""`export`, `load` and `GraphCell`. tests/model/mindir exchanges the files themselves."""

import os
import tempfile

import mindspore as ms
from mindspore import nn
from reporting import floats, raised, report  # noqa: F401

ms.set_context(mode=ms.GRAPH_MODE)
os.chdir((folder := tempfile.TemporaryDirectory()).name)


def dense():
    return nn.SequentialCell(nn.Dense(3, 2, floats(2, 3), floats(2)), nn.Tanh())


@ms.jit
def pair(x):
    return x + 1, x * 2


def graph(net=None, x=None, name="net"):
    x = floats(2, 3) if x is None else x
    ms.export(net or dense(), x, file_name=name, file_format="MINDIR")
    return ms.load(name.removesuffix(".mindir") + ".mindir")


def with_checkpoint():
    ms.save_checkpoint(dense(), "net.ckpt")
    cell = nn.GraphCell(graph())
    return ms.load_param_into_net(cell, ms.load_checkpoint("net.ckpt")), cell(floats(2, 3))


class Gradients(nn.Cell):
    def __init__(self, net, weights):
        super().__init__(auto_prefix=False)
        self.net, self.weights = net, ms.ParameterTuple(weights)

    def construct(self, x):
        return ms.grad(self.net, None, self.weights)(x)


def gradients():
    cell = nn.GraphCell(graph())
    weights = sorted(cell.trainable_params(), key=lambda each: each.name)
    return Gradients(cell, weights)(floats(2, 3))


report(
    """
nn.GraphCell(graph())(floats(2, 3))
nn.GraphCell(graph(name="new/folder/net.mindir"))(floats(2, 3))
nn.GraphCell(graph(x=ms.Tensor(shape=(None, 3), dtype=ms.float32)))(floats(4, 3))
nn.GraphCell(graph(), {"0.bias": floats(2)})(floats(2, 3))
nn.GraphCell(graph(pair))(floats(2, 3))
sorted(nn.GraphCell(graph()).parameters_dict())
with_checkpoint()
gradients()
raised(ms.export, dense(), floats(2, 3), file_name="net", file_format="mindir")
raised(nn.GraphCell, "net.mindir")
raised(nn.GraphCell, graph(), {"0.bias": floats(3)})
raised(nn.GraphCell, graph(), {"0.bias": 1})
""",
    globals(),
)
