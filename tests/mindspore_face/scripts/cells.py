"""Cell: names, containers, hooks, custom gradients, and the initializers."""

import copy
from collections import OrderedDict

import mindspore as ms
import numpy as np
from mindspore import nn
from mindspore.common import initializer as init
from networks import names, with_drawn_weights
from reporting import floats, raised, report


def dense():
    return nn.Dense(2, 2, has_bias=False)


class Block(nn.Cell):
    def __init__(self, **options):
        super().__init__(**options)
        self.scale = ms.Parameter(floats(2), "own_name")
        self.shift = ms.Parameter(floats(2), requires_grad=False)
        self.norm = nn.BatchNorm1d(2)
        self.tied = self.body = dense()

    def construct(self, x):
        return self.body(x * self.scale)


def parameters_are_named_after_their_paths():
    outer = nn.SequentialCell(OrderedDict(block=Block()))
    return names(Block()), names(outer), names(Block(auto_prefix=False))


def the_tree_is_walked_in_order():
    block = Block()
    paths = [
        [path for path, _ in walk]
        for walk in (block.cells_and_names(), block.parameters_and_names())
    ]
    return paths, list(block.name_cells()), [each.name for each in block.untrainable_params()]


def wrappers_keep_names():
    block = Block()
    optimizer = nn.Adam(block.trainable_params())
    return names(nn.TrainOneStepCell(nn.WithLossCell(block, nn.MSELoss()), optimizer))


def containers_keep_their_prefix_as_they_change():
    owner = nn.Cell()
    owner.list, owner.dict = nn.CellList([dense()]), nn.CellDict({"a": dense()})
    owner.chain = nn.SequentialCell([nn.ReLU(), dense()])
    owner.list.append(dense())
    owner.list.insert(1, nn.ReLU())
    owner.dict["b"] = dense()
    owner.chain.append(dense())
    del owner.chain[0]
    return names(owner), len(owner.chain[1:]), list(owner.dict), raised(owner.list.__getitem__, 3)


def assigning_a_tensor_sets_the_data():
    block = Block()
    block.scale = ms.Tensor([1.0, 2.0])
    return block.scale.name, block.scale.value(), raised(setattr, block, "scale", 1)


def a_list_of_parameters_is_no_member():
    def new(*given):
        return [ms.Parameter(floats(1), name) for name in given]

    cell = nn.Cell()
    cell.listed, cell.tupled, cell.sizes = new("a", "b"), ms.ParameterTuple(new("c")), [1, 2]
    return names(cell), names(nn.SequentialCell(cell))


class Named(nn.Cell):
    def __init__(self):
        super().__init__()
        self.cast, self.body = nn.Identity(), nn.ReLU()
        self.bias = None
        self.bias = ms.Parameter(floats(1))


def members_may_be_replaced():
    cell = Named()
    cell.body = dense()
    cell.bias = ms.Parameter(floats(2), "other")
    return names(cell), list(cell.name_cells())


def modes_reach_every_cell():
    block = Block()
    return block.training, block.set_train().norm.training, block.set_train(False).norm.training


def copies_are_independent():
    block = with_drawn_weights(Block())
    other = copy.deepcopy(block)
    block.body.weight.set_data(floats(2, 2))
    return names(other), other(floats(1, 2))


def state_dicts_load():
    block, other = with_drawn_weights(Block()), Block()
    other.load_state_dict(block.state_dict())
    return other(floats(1, 2))


def hooks_change_inputs_and_outputs():
    cell, x = nn.ReLU(), floats(3)
    before = cell.register_forward_pre_hook(lambda cell, inputs: -inputs[0])
    cell.register_forward_hook(lambda cell, inputs, output: output + inputs[0])
    hooked = cell(x)
    before.remove()
    return hooked, cell(x)


def hooks_see_and_change_gradients():
    cell, seen = with_drawn_weights(dense()), []
    cell.register_backward_pre_hook(lambda cell, of_outputs: (of_outputs[0] * 2,))
    cell.register_backward_hook(lambda cell, *gradients: seen.append(gradients))
    return ms.grad(cell, 0, cell.weight)(floats(1, 2)), seen


class Rounding(nn.Cell):
    def construct(self, x, y):
        return (x * y).floor()

    def bprop(self, x, y, out, dout):
        return dout * y, dout * out


def bprop_replaces_the_gradient():
    return ms.grad(Rounding(), (0, 1))(floats(3), floats(3))


class Count(init.Initializer):
    def _initialize(self, arr):
        arr[...] = np.arange(arr.size).reshape(arr.shape)


def fixed_initializers():
    given = ["zeros", "ones", 3, init.Constant(0.5), "identity", Count()]
    made = [init.initializer(each, (2, 3)) for each in given]
    made += [init.initializer(init.Dirac(), (2, 1, 3)), init.initializer(1, 2, ms.int32)]
    return [each.asnumpy() for each in made], raised(init.initializer, "none", (1,))


def spread(values):
    """Coarse enough to be the same for any random stream."""
    sigma = values.asnumpy().std()
    return round(float(np.log2(sigma)) * 2 + 0.1), bool(np.abs(values.asnumpy()).max() < 2 * sigma)


def random_initializers():
    ms.set_seed(0)
    given = ["normal", "uniform", "truncatednormal", "xavier_uniform", "xavier_normal", "he_normal"]
    given += [init.HeUniform(mode="fan_out"), init.VarianceScaling(), init.Orthogonal()]
    layers = nn.Dense(192, 96), nn.Conv2d(12, 96, 4), nn.Embedding(96, 192), nn.GRU(96, 192)
    made = [init.initializer(each, (64, 256)) for each in given]
    return [spread(each) for each in (*made, *(layer.trainable_params()[0] for layer in layers))]


report(
    [
        parameters_are_named_after_their_paths,
        the_tree_is_walked_in_order,
        wrappers_keep_names,
        containers_keep_their_prefix_as_they_change,
        assigning_a_tensor_sets_the_data,
        a_list_of_parameters_is_no_member,
        members_may_be_replaced,
        modes_reach_every_cell,
        copies_are_independent,
        state_dicts_load,
        hooks_change_inputs_and_outputs,
        hooks_see_and_change_gradients,
        bprop_replaces_the_gradient,
        fixed_initializers,
        random_initializers,
    ],
    globals(),
)
