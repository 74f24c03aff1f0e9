"""What real MindSpore cannot do on a CPU, or does not promise, so that no answer is recorded."""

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
