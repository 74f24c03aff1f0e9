"""What real MindSpore cannot do on a CPU, or does not promise, so that no answer is recorded."""

import copy
import os
import signal

import numpy as np
import pytest

from trivet.compat import mindspore as ms
from trivet.compat.mindspore import amp, nn, train

INPUTS = np.random.default_rng(0).normal(size=(12, 3)).astype(np.float32)
LABELS = np.arange(12, dtype=np.int32) % 2


def new_network():
    ms.set_seed(0)
    return nn.SequentialCell(nn.Dense(3, 4), nn.BatchNorm1d(4), nn.ReLU(), nn.Dense(4, 2))


def new_model(**options):
    network = new_network()
    optimizer = nn.Momentum(network.trainable_params(), 0.1, 0.9)
    return ms.Model(network, nn.CrossEntropyLoss(), optimizer, **options)


def batches():
    return ms.dataset.NumpySlicesDataset((INPUTS, LABELS), ["x", "y"], shuffle=True).batch(4)


def values(cell):
    return {each.name: each.asnumpy().tolist() for each in cell.get_parameters()}


def after_each_step(function):
    return train.LambdaCallback(on_train_step_end=lambda run: function(run.original_args()))


def test_the_scale_falls_until_float16_holds_the_gradients():
    manager = amp.DynamicLossScaleManager(2.0**24, 16, 100)
    model, steps = new_model(amp_level="O2", loss_scale_manager=manager), []
    model.train(3, batches(), after_each_step(lambda state: steps.append(state.net_outputs)))
    overflows = sum(bool(overflow) for _, overflow, _ in steps)
    assert 0 < overflows < 4
    assert float(steps[-1][2]) == manager.get_loss_scale() == 2.0**24 / 16**overflows
    assert int(model.train_network.optimizer.global_step) == len(steps) - overflows
    assert all(each.dtype == ms.float32 for each in model.predict_network.get_parameters())


def test_a_scale_changes_no_result_in_float32():
    plain, scaled = new_model(), new_model(loss_scale_manager=amp.DynamicLossScaleManager(8, 2, 2))
    for model in (plain, scaled):
        ms.set_seed(0)
        model.train(2, batches())
    assert values(plain.predict_network) == values(scaled.predict_network)


@pytest.mark.parametrize("level", ["O1", "O2", "O3", "auto"])
def test_levels_lower_the_products_and_return_float32(level):
    network, seen = new_network(), []
    expected = network(ms.Tensor(INPUTS)).asnumpy()
    network[3].register_forward_hook(lambda cell, inputs, output: seen.append(output.dtype))
    found = amp.auto_mixed_precision(network, level)(ms.Tensor(INPUTS))
    assert (seen, found.dtype) == ([ms.float16], ms.float32)
    np.testing.assert_allclose(found.asnumpy(), expected, atol=5e-3)


def test_momentum_can_be_nesterovs():
    """MindSpore's CPU kernel ignores the option, which its SGD does follow."""
    first, second = new_network(), new_network()
    momentum = nn.Momentum(first.trainable_params(), 0.1, 0.9, use_nesterov=True)
    for optimizer in (momentum, nn.SGD(second.trainable_params(), 0.1, 0.9, nesterov=True)):
        for _ in range(3):
            optimizer(tuple(each * each for each in optimizer.parameters))
    assert values(first) == values(second) != values(new_network())


def test_gradients_can_be_centralized():
    weight, gradient = ms.Parameter(np.zeros((2, 16))), np.arange(32.0).reshape(2, 16)
    nn.SGD([{"params": [weight], "grad_centralization": True}], 1.0)((ms.Tensor(gradient),))
    np.testing.assert_allclose(weight.asnumpy(), gradient.mean(1, keepdims=True) - gradient)


def test_one_process_is_the_whole_group():
    x = ms.Tensor(INPUTS)
    found, expected = (kind(3).set_train()(x) for kind in (nn.SyncBatchNorm, nn.BatchNorm1d))
    np.testing.assert_array_equal(found.asnumpy(), expected.asnumpy())
    assert nn.DistributedGradReducer([], True, 1)((x,))[0] is x
    with pytest.raises(ValueError, match="degree=8"):
        nn.DistributedGradReducer([], True, 8)


def test_a_cell_casts_as_in_older_releases():
    assert nn.Cell().cast(ms.Tensor(INPUTS), ms.float16).dtype == ms.float16


def test_a_refused_step_changes_nothing():
    network = new_network()
    optimizer = nn.Adam(network.trainable_params(), [0.1])
    gradients = tuple(each * 0 + 1 for each in optimizer.parameters)
    optimizer(gradients)
    before = values(optimizer)
    with pytest.raises(ValueError, match=r"3.bias needs a gradient of shape \(2,\), got \(4, 3\)"):
        optimizer((*gradients[:-1], gradients[0]))
    with pytest.raises(IndexError, match="run out after 1 steps"):
        optimizer(gradients)
    assert values(optimizer) == before


def test_a_signalled_run_goes_on_exactly(tmp_path):
    def run(*callbacks, first_step=0):
        model, data = new_model(), batches()
        data.set_init_step(first_step)
        model.train(3, data, list(callbacks))
        return values(model.train_network)

    def signal_in_the_second_epoch(state):
        if state.cur_step_num == 4:
            os.kill(os.getpid(), signal.SIGUSR1)

    saver = train.OnRequestExit(save_mindir=False, directory=tmp_path, sig=signal.SIGUSR1)
    stopped = run(after_each_step(signal_in_the_second_epoch), saver)
    assert stopped["global_step"] == [4]
    step = int(ms.load_checkpoint(str(tmp_path / "rank_0/Net_train.ckpt"))["step_num"])
    assert run(saver, first_step=step) == run()


@pytest.mark.parametrize("loses_weights", [False, True])
def test_lamb_follows_its_paper(loses_weights):
    expected, mean, mean_square = INPUTS[0] * (not loses_weights), 0, 0
    weight = ms.Parameter(expected, "weight")
    optimizer = nn.Lamb([weight], [0.1, 0.2, 0.3], 0.8, 0.9, eps=0.01, weight_decay=0.5)
    for step, gradient in enumerate(INPUTS[1:4], 1):
        optimizer((ms.Tensor(gradient),))
        mean, mean_square = 0.8 * mean + 0.2 * gradient, 0.9 * mean_square + 0.1 * gradient**2
        root = np.sqrt(mean_square / (1 - 0.9**step))
        direction = mean / (1 - 0.8**step) / (root + 0.01) + 0.5 * expected
        trust = np.linalg.norm(expected) / np.linalg.norm(direction) or 1
        expected = expected - 0.1 * step * trust * direction
    assert weight.asnumpy() == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("use_clip", [False, True])
def test_lars_follows_its_paper(use_clip):
    expected, velocity = INPUTS[:2].copy(), np.zeros((2, 3))
    weights = [ms.Parameter(expected[0], "weight"), ms.Parameter(expected[1], "bias")]
    inner = nn.Momentum(weights, 0.1, 0.9, weight_decay=0.5, loss_scale=8.0)
    optimizer = nn.LARS(inner, coefficient=0.02, use_clip=use_clip)
    for gradients in INPUTS[2:8].reshape(3, 2, 3):
        optimizer(tuple(ms.Tensor(8 * each) for each in gradients))
        size, length = np.linalg.norm(expected[0]), np.linalg.norm(gradients[0])
        local = 0.02 * size / (length + 0.5 * size + 1e-5)
        local = min(local / 0.1, 1) if use_clip else local
        velocity = 0.9 * velocity + [local * (gradients[0] + 0.5 * expected[0]), gradients[1]]
        expected = expected - 0.1 * velocity
    assert np.array([each.asnumpy() for each in weights]) == pytest.approx(expected, rel=1e-4)
    assert optimizer.parameters_dict() == inner.parameters_dict()
    assert optimizer.global_step.item() == 3


def test_adafactor_takes_a_gradient_with_rows_of_zeros():
    weight = ms.Parameter(INPUTS[:2], "weight")
    nn.AdaFactor([weight])((ms.Tensor([[0.0, 0, 0], [0, 1, 1]]),))
    assert (weight.asnumpy() == INPUTS[:2]).tolist() == [[True] * 3, [True, False, False]]


def test_unfold_lists_a_patch_pixel_by_pixel():
    image = np.arange(40, dtype=np.float32).reshape(1, 2, 4, 5)
    patches = nn.Unfold([1, 2, 2, 1], [1, 2, 1, 1], [1, 1, 2, 1], "same")(ms.Tensor(image))
    padded = np.pad(image, [(0, 0), (0, 0), (0, 0), (1, 1)])
    pixels = [padded[:, :, row::2, column : column + 5] for row in (0, 1) for column in (0, 2)]
    assert patches.tolist() == np.concatenate(pixels, 1).tolist()


def test_var_is_unbiased_in_the_form_that_names_a_dim():
    x = ms.Tensor([[0.0, 2.0]])
    forms = x.var(1), x.var(dim=1), x.var(1, keepdim=True), x.var(dim=1, correction=0)
    assert [each.item() for each in forms] == [1, 2, 2, 1]


def test_a_copy_of_an_optimizer_in_pytorchs_style_has_its_own_state(tmp_path):
    first = ms.mint.optim.Adam([ms.Parameter(INPUTS[0], "weight")])
    second = copy.deepcopy(first)
    second((ms.Tensor(INPUTS[1]),))
    ms.save_checkpoint(second, tmp_path / "second")
    assert [each.state_dict()["step.weight"].item() for each in (first, second)] == [0, 1]
    ms.load_checkpoint(tmp_path / "second.ckpt", first)
    assert first.state[first.parameters[0]]["exp_avg"].asnumpy() == pytest.approx(INPUTS[1] / 10)


def test_a_triplet_loses_what_its_negative_lacks_of_the_margin():
    anchor, positive, negative = (ms.Tensor([each]) for each in ([0.0, 0], [3.0, 4], [3.0, 6]))
    plain, swapping = nn.TripletMarginLoss(1, margin=3.0), nn.TripletMarginLoss(swap=True)
    losses = plain(anchor, positive, negative), swapping(anchor, positive, negative, ms.Tensor(2.0))
    assert [each.item() for each in losses] == pytest.approx([7 - 9 + 3, 5 - 2 + 2], abs=1e-4)


def test_a_curve_counts_every_batch():
    curve = train.ROC()
    curve.update([0.9, 0.2], [1, 1])
    curve.update([0.5, 0.1], [0, 0])
    assert train.auc(*curve.eval()[:2]) == 0.75
