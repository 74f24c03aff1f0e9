"""Pruning, parametrizations and fusion, against PyTorch's."""

import copy
import importlib
import pickle

import pytest
from parity import compare, like_torch, refusal

pytestmark = pytest.mark.filterwarnings("ignore")


def utilities(t):
    t.manual_seed(0)
    prune = importlib.import_module(f"{t.__name__}.nn.utils.prune")
    return prune, t.nn.utils.parametrize, t.nn.utils.parametrizations


def observed(t, layer, x):
    """The output, the state, and the output again after a step of training."""
    before = layer(x)
    before.sin().sum().backward()
    t.optim.SGD(layer.parameters(), 0.1).step()
    return before, list(layer.state_dict().items()), layer(x)


@pytest.mark.parametrize(
    "steps",
    [
        "identity(m, 'bias')",
        "l1_unstructured(m, 'weight', 0.3)",
        "l1_unstructured(m, 'weight', 0)",
        "l1_unstructured(m, 'bias', 2, importance_scores=t.tensor([3.0, -1, 2, -4]))",
        "random_unstructured(m, 'weight', 7)",
        "random_structured(m, 'weight', 0.5, 0)",
        "ln_structured(m, 'weight', 1, 2, 1)",
        "ln_structured(m, 'weight', 0.5, t.inf, -1)",
        "custom_from_mask(m, 'bias', t.tensor([1, 0, 0, 1]))",
        "l1_unstructured(m, 'weight', 0.5), l1_unstructured(m, 'weight', 0.5)",
        "ln_structured(m, 'weight', 1, 1, 0), random_unstructured(m, 'weight', 3), "
        "ln_structured(m, 'weight', 0.5, 2, 0)",
        "global_unstructured([(m, 'weight'), (m, 'bias')], L1Unstructured, amount=0.4)",
        "l1_unstructured(m, 'weight', 5), remove(m, 'weight')",
    ],
)
def test_pruning(steps):
    def program(t):
        prune, layer = utilities(t)[0], t.nn.Conv1d(3, 4, 2)
        eval(steps, {**vars(prune), "m": layer, "t": t})
        return observed(t, layer, t.randn(3, 5)), prune.is_pruned(layer)

    compare(program)


@like_torch
def test_a_users_pruning_method_and_refusals(t):
    prune, layer = utilities(t)[0], t.nn.Linear(3, 2)

    class EveryOther(prune.BasePruningMethod):
        PRUNING_TYPE = "unstructured"

        def compute_mask(self, t, default_mask):
            mask = default_mask.clone()
            mask.view(-1)[::2] = 0
            return mask

    misuses = [
        lambda: prune.l1_unstructured(layer, "weight", 7),
        lambda: prune.l1_unstructured(layer, "weight", 1.5),
        lambda: prune.l1_unstructured(layer, "weight", "1"),
        lambda: prune.ln_structured(layer, "bias", 1, 2, 0),
        lambda: prune.remove(layer, "weight"),
        lambda: prune.global_unstructured([(layer, "weight")], prune.RandomStructured, amount=1),
    ]
    refusals, is_pruned = list(map(refusal, misuses)), prune.is_pruned(layer)
    for _ in range(2):
        EveryOther.apply(layer, "weight")
    alone = prune.L1Unstructured(2).prune(t.tensor([3.0, -1, 2, -4]))
    return refusals, is_pruned, layer.weight, alone


@pytest.mark.parametrize("use_trivialization", [True, False])
@pytest.mark.parametrize("orthogonal_map", [None, "matrix_exp", "cayley", "householder"])
@pytest.mark.parametrize("sizes", [(3, 3), (2, 4), (4, 2)])
def test_orthogonal(sizes, orthogonal_map, use_trivialization):
    def program(t):
        orthogonal, layer = utilities(t)[2].orthogonal, t.nn.Linear(*sizes)
        orthogonal(layer, "weight", orthogonal_map, use_trivialization=use_trivialization)
        return observed(t, layer, t.randn(5, sizes[0]))

    compare(program)


@like_torch
def test_a_chain_of_parametrizations(t):
    parametrize, layer = utilities(t)[1], t.nn.Linear(3, 3)

    class Scaled(t.nn.Module):
        calls = 0

        def forward(self, x):
            Scaled.calls += 1
            return 2 * x

        def right_inverse(self, x):
            return x / 2

    class RankOne(t.nn.Module):
        def forward(self, column, row):
            return column.outer(row)

        def right_inverse(self, x):
            return x[:, 0].clone(), x[0].clone()

    for part in (RankOne(), Scaled()):
        parametrize.register_parametrization(layer, "weight", part)
    layer.weight = t.arange(1.0, 10).view(3, 3) / 9
    twin, Scaled.calls = copy.deepcopy(layer), 0
    with parametrize.cached():
        is_shared = layer.weight is layer.weight and Scaled.calls == 1
    seen = repr(layer), observed(t, layer, t.ones(3)), twin.weight, is_shared
    refusals = [
        refusal(lambda: pickle.dumps(layer)),
        refusal(
            lambda: parametrize.register_parametrization(layer, "bias", t.nn.Unflatten(0, (1, 3)))
        ),
        refusal(lambda: parametrize.register_parametrization(layer, "other", Scaled())),
        refusal(lambda: parametrize.remove_parametrizations(layer, "weight", False)),
    ]
    parametrize.remove_parametrizations(layer, "weight")
    return seen, refusals, type(layer).__name__, layer.weight


@like_torch
def test_parametrized_recurrent_weights_and_their_transfer(t):
    _, parametrize, parametrizations = utilities(t)
    layer, other, x = t.nn.GRU(2, 3), t.nn.GRU(2, 3), t.randn(4, 2)
    parametrizations.weight_norm(layer, "weight_hh_l0")
    layer(x)[0].sum().backward()
    parametrize.transfer_parametrizations_and_params(layer, other)
    gradients = [(name, p.grad) for name, p in layer.named_parameters()]
    return gradients, other(x), parametrize.type_before_parametrizations(other).__name__


@pytest.mark.parametrize(
    ("layer", "norm", "fuse", "sizes"),
    [
        ("Conv2d(2, 3, 2, bias=False)", "BatchNorm2d(3)", "fuse_conv_bn_eval(a, b)", (4, 2, 3, 3)),
        ("Conv1d(2, 3, 2)", "BatchNorm1d(3, affine=False)", "fuse_conv_bn_eval(a, b)", (4, 2, 3)),
        ("ConvTranspose1d(2, 3, 2)", "BatchNorm1d(3)", "fuse_conv_bn_eval(a, b, True)", (4, 2, 3)),
        ("Linear(2, 3)", "BatchNorm1d(3)", "fuse_linear_bn_eval(a, b)", (4, 2)),
    ],
)
def test_fusion(layer, norm, fuse, sizes):
    def program(t):
        t.manual_seed(0)
        pair, x = t.nn.Sequential(*eval(f"{layer}, {norm}", vars(t.nn).copy())), t.randn(sizes)
        observed(t, pair, x)
        names = {**vars(t.nn.utils), "a": pair[0], "b": pair[1]}
        in_training = refusal(lambda: eval(fuse, names))
        expected, fused = pair.eval()(x), eval(fuse, names)
        t.testing.assert_close(fused(x), expected)
        return fused.weight, fused.bias, in_training

    compare(program)


@like_torch
def test_memory_format_of_weights_alone(t):
    model = t.nn.Sequential(t.nn.Conv2d(2, 3, 2), t.nn.Conv3d(2, 3, 2))
    t.nn.utils.convert_conv2d_weight_memory_format(model, t.channels_last)
    strides = [layer.weight.stride() for layer in model]
    t.nn.utils.convert_conv3d_weight_memory_format(model, t.channels_last_3d)
    return strides, model[1].weight.stride()
