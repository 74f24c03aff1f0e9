"""Optimizers, schedules, loss scaling and the cells that train."""

import mindspore as ms
from mindspore import amp, nn
from mindspore.experimental import optim
from networks import with_drawn_weights
from reporting import floats, raised, report  # noqa: F401


def state(cell):
    return {parameter.name: parameter.value() for parameter in cell.get_parameters()}


def stepped(kind, *args, groups=None, **options):
    """Everything in the optimizer's checkpoint after three steps."""
    weights = [ms.Parameter(floats(2, 2), "weight"), ms.Parameter(floats(2), "norm.gamma")]
    optimizer = kind(groups(*weights) if groups else weights, *args, **options)
    for _ in range(3):
        optimizer(tuple(floats(*each.shape) for each in optimizer.parameters))
    return state(optimizer), [each.name for each in optimizer.parameters]


def decayed(weight, gamma):
    return [
        {"params": [gamma], "weight_decay": 0.5},
        {"params": [weight], "grad_centralization": True},
        {"order_params": [weight, gamma]},
    ]


def rated(rate):
    return lambda weight, gamma: [{"params": [gamma], "lr": rate}, {"params": [weight]}]


class Descent(nn.Optimizer):
    def __init__(self, params):
        super().__init__(0.1, params, weight_decay=0.2, loss_scale=4.0)

    def construct(self, gradients):
        gradients = self.scale_grad(self.decay_weight(gradients))
        for parameter, gradient in zip(self.parameters, gradients, strict=True):
            parameter.set_data(parameter - self.get_lr() * gradient)


def rates(schedule):
    return [float(schedule(ms.Tensor(step, ms.int32))) for step in (0, 1, 3, 4, 9)]


def trained(kind, *args, bad_steps=()):
    network = with_drawn_weights(nn.Dense(2, 1))
    optimizer = nn.Momentum(network.trainable_params(), 0.1, 0.9)
    step = kind(nn.WithLossCell(network, nn.MSELoss()), optimizer, *args)
    outputs = []
    for number in range(6):
        output = step(floats(3, 2), floats(3, 1) * (float("inf") if number in bad_steps else 1))
        outputs.append(
            [float(each) for each in (output if isinstance(output, tuple) else [output])]
        )
    return outputs, state(step)


def resumed(kind, **options):
    """The weights after two steps, and two more by a new optimizer with the first one's state."""
    saved = None
    for _ in range(2):
        network = with_drawn_weights(nn.Dense(2, 1))
        optimizer = kind(network.trainable_params(), lr=0.1, **options)
        step = nn.TrainOneStepCell(nn.WithLossCell(network, nn.MSELoss()), optimizer)
        if saved:
            ms.load_param_into_net(step, saved)
        for _ in range(2):
            step(floats(3, 2), floats(3, 1))
        saved = step.parameters_dict()
    return state(network)


def scheduled(name, *args):
    optimizer = optim.SGD([ms.Parameter(floats(1))], lr=0.1, momentum=0.5)
    schedule = getattr(optim.lr_scheduler, name)(optimizer, *args)
    rate = optimizer.param_groups[0]["lr"]
    found = []
    for _ in range(3):
        schedule.step()
        found.append((rate.item(), schedule.get_last_lr()[0].item()))
    return found, optimizer.param_groups[0]["momentum"]


def scales(scaler, flags):
    found = []
    for flag in flags:
        scaler.adjust(ms.Tensor(bool(flag)))
        found.append(float(scaler.scale_value))
    return found, scaler.scale(floats(2)), scaler.unscale((floats(2), floats(1)))


def managed(manager, overflows):
    return [
        manager.update_loss_scale(each) or float(manager.get_loss_scale()) for each in overflows
    ]


def dtypes(level):
    network = nn.SequentialCell(nn.Dense(2, 2), nn.BatchNorm1d(2), nn.Dense(2, 2))
    seen = []
    network[2].register_forward_hook(lambda cell, inputs, output: seen.append(str(output.dtype)))
    return str(amp.auto_mixed_precision(network, level)(floats(3, 2)).dtype), seen


class Scaled(nn.TrainOneStepWithLossScaleCell):
    """MindSpore's own test for overflow does not run on a CPU."""

    def start_overflow_check(self, pre_cond, compute_input):
        return None, compute_input

    def get_overflow_status(self, status, compute_output):
        return ~amp.all_finite(compute_output)


CASES = """
stepped(nn.Momentum, 0.1, 0.9)
stepped(nn.Momentum, [0.1, 0.2, 0.3], 0.9, 0.1, 8.0)
stepped(nn.Momentum, 0.1, 0.9, 0.2, groups=decayed)
stepped(nn.Momentum, 0.1, 0.9, groups=rated(0.5))
stepped(nn.Momentum, 0.1, 0.9, groups=rated([0.3, 0.2, 0.1]))
stepped(nn.Momentum, nn.ExponentialDecayLR(0.1, 0.5, 2), 0.9)
stepped(nn.SGD)
stepped(nn.SGD, 0.1, 0.9, 0.3, 0.1)
stepped(nn.SGD, momentum=0.5, nesterov=True)
stepped(nn.Adam)
stepped(nn.Adam, 0.1, eps=0.1, use_nesterov=True, weight_decay=0.1, loss_scale=2.0)
stepped(nn.Adam, 0.1, beta2=0.5, use_amsgrad=True)
stepped(nn.AdamWeightDecay, 0.1, weight_decay=0.3)
stepped(nn.AdaMax, 0.1)
stepped(nn.RMSProp)
stepped(nn.RMSProp, momentum=0.5, epsilon=0.1, centered=True)
stepped(nn.Adagrad, learning_rate=0.1)
stepped(nn.Adadelta, epsilon=0.1)
stepped(nn.AdaFactor)
stepped(nn.AdaFactor, warmup_init=True, scale_parameter=False, clip_threshold=0.5)
stepped(nn.AdaFactor, 0.1, weight_decay=0.2, relative_step=False)
stepped(nn.AdaFactor, beta1=0.0)[0]["weight"]
stepped(nn.AdaFactor, 0.1, relative_step=False, scale_parameter=False, loss_scale=4.0)
raised(stepped, nn.AdaFactor, 0.1)
resumed(optim.Adam), resumed(optim.AdamW, amsgrad=True), resumed(optim.RMSprop, momentum=0.5)
resumed(optim.SGD, momentum=0.9), resumed(optim.SGD, momentum=0.9, dampening=0.5)
scheduled("StepLR", 2, 0.5), scheduled("CosineAnnealingLR", 4), scheduled("LinearLR")
scheduled("CyclicLR", 0.01, 0.1, 2)
stepped(Descent)
raised(nn.SGD, []), raised(nn.SGD, [floats(1)]), raised(stepped, nn.SGD, -1.0)
raised(stepped, nn.SGD, groups=lambda a, b: [{"params": [a], "rate": 1}])
raised(stepped, nn.SGD, groups=lambda a, b: [{"params": [a]}, {"params": [a, b]}])
[rates(nn.ExponentialDecayLR(0.1, 0.5, 2, is_stair)) for is_stair in (False, True)]
[rates(nn.NaturalExpDecayLR(0.1, 0.5, 2, is_stair)) for is_stair in (False, True)]
[rates(nn.InverseDecayLR(0.1, 0.5, 2, is_stair)) for is_stair in (False, True)]
[rates(nn.PolynomialDecayLR(0.1, 0.01, 4, 0.5, renews)) for renews in (False, True)]
rates(nn.CosineDecayLR(0.01, 0.1, 4)), rates(nn.WarmUpLR(0.1, 4))
nn.piecewise_constant_lr([2, 3], [0.1, 0.2]), nn.warmup_lr(0.1, 7, 2, 2)
[nn.exponential_decay_lr(0.1, 0.5, 7, 2, 2, is_stair) for is_stair in (False, True)]
[nn.natural_exp_decay_lr(0.1, 0.5, 7, 2, 2, is_stair) for is_stair in (False, True)]
[nn.inverse_decay_lr(0.1, 0.5, 7, 2, 2, is_stair) for is_stair in (False, True)]
[nn.polynomial_decay_lr(0.1, 0.01, 7, 2, 2, 0.5, renews) for renews in (False, True)]
nn.cosine_decay_lr(0.01, 0.1, 7, 2, 2)
trained(nn.TrainOneStepCell)
trained(nn.TrainOneStepCell, 0.5)
trained(Scaled, nn.DynamicLossScaleUpdateCell(2.0, 2, 2), bad_steps=(0, 1, 5))
trained(Scaled, nn.FixedLossScaleUpdateCell(8.0), bad_steps=[2])
trained(Scaled, ms.Tensor(4.0))
scales(amp.DynamicLossScaler(2, 2, 2), [1, 1, 1, 0, 0, 0, 1, 1])
scales(amp.DynamicLossScaler(2.0**127, 2, 1), [1, 0])[0]
scales(amp.StaticLossScaler(4), [0, 1])
amp.all_finite((floats(2), floats(1))), amp.all_finite((floats(2), floats(1) / 0))
managed(amp.DynamicLossScaleManager(2, 2, 2), [0, 0, 0, 1, 1, 1, 0, 0])
raised(managed, amp.DynamicLossScaleManager(), [1] * 1001)
[dtypes(level) for level in ("O0", "O2", "O3")]
nn.Dense(2, 2).to_float(ms.float16)(floats(1, 2)).dtype
"""

report(CASES, globals())
