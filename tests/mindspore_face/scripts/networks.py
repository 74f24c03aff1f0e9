"""Gives cells the same weights under both frameworks, whose random streams differ."""

import mindspore as ms
from reporting import floats


def with_drawn_weights(cell, bound=0.5):
    for parameter in sorted(cell.get_parameters(), key=lambda each: each.name):
        is_factor = parameter.name.endswith(("gamma", "variance"))
        low, high = (0.5, 1.5) if is_factor else (-bound, bound)
        parameter.set_data(floats(*parameter.shape, low=low, high=high))
    return cell


def names(cell):
    return [parameter.name for parameter in cell.get_parameters()]


def first(outputs):
    return first(outputs[0]) if isinstance(outputs, (tuple, list)) else outputs


def run(cell, *inputs, **options):
    """The outputs, the gradients of the first input and the weights, and the untrained state."""
    with_drawn_weights(cell)
    outputs = []

    def loss(x):
        outputs.append(cell(x, *inputs[1:], **options))
        return (first(outputs[0]) * floats(*first(outputs[0]).shape)).sum()

    weights = cell.trainable_params()
    gradients = ms.grad(loss, 0, weights or None)(inputs[0])
    return names(cell), outputs[0], gradients, [each.value() for each in cell.untrainable_params()]
