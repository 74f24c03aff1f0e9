"""grad, value_and_grad and their relatives, jit, and the composite operators."""

import mindspore as ms
from mindspore import Parameter, ParameterTuple, Tensor, ops
from reporting import floats, ints, report

CASES = []
case = CASES.append


def product(x, y):
    return x * x * y


def weights(*names):
    return [Parameter(floats(2), name=name) for name in names]


@case
def positions():
    x, y = floats(2), floats(2)
    return [ms.grad(product, position)(x, y) for position in (0, 1, (0, 1), (1,))]


@case
def weights_alone_and_with_inputs():
    w, unused = weights("w", "unused")

    def loss(x):
        return (w * x).sum()

    x = floats(2)
    options = [(None, w), (None, [w]), (None, ParameterTuple([w, unused])), (0, [w]), ((0,), w)]
    return [ms.value_and_grad(loss, *option)(x) for option in options]


@case
def frozen_weight():
    w, frozen = weights("w", "frozen")
    frozen.requires_grad = False
    return ms.grad(lambda x: w * frozen * x, None, [w, frozen])(floats(2))


@case
def outputs_are_summed_unless_auxiliary():
    def three(x):
        return x * x, x * 3, x.argmax()

    x = floats(2)
    return [f(three, has_aux=aux)(x) for f in (ms.grad, ms.value_and_grad) for aux in (False, True)]


@case
def keywords_and_other_arguments():
    def scaled(x, count, indices, *, shift):
        return x[indices] * count + shift

    return ms.value_and_grad(scaled)(floats(3), 2, ints(4, high=3), shift=floats(4))


@case
def one_tensor_in_two_positions():
    x = floats(2)
    return ms.grad(product, (0, 1))(x, x + 0)


@case
def constant_output():
    return ms.value_and_grad(lambda x: ops.ones(2))(floats(3))


@case
def stopped_gradient():
    return ms.grad(lambda x: x * ops.stop_gradient(x))(floats(2))


@case
def higher_orders():
    second = ms.grad(ms.grad(ops.sin))
    return second(floats(2)), ms.grad(second)(floats(2))


@case
def gradient_penalty():
    (w,) = weights("w")

    def penalty(x):
        return (ms.grad(lambda x: ops.tanh(w * x))(x) ** 2).sum()

    return ms.value_and_grad(penalty, None, [w])(floats(2))


@case
def identifiers():
    (w,) = weights("w")
    found = ms.grad(lambda x, y: product(x, y) * w, (0, 1), [w], return_ids=True)(*floats(2, 2))
    return found, ms.get_grad(found, 1), ms.get_grad(found, w)


@case
def writes_inside_the_function():
    (w,) = weights("w")
    calls = Parameter(Tensor(0), name="calls", requires_grad=False)

    def loss(x):
        ops.assign_add(calls, Tensor(1))
        y = x * w
        y += x
        y[0] = 5.0
        x *= y
        return x

    return ms.grad(loss, 0, [w])(floats(2)), calls


@case
def grad_operation():
    (w,) = weights("w")

    def net(x, y):
        return product(x, y) * w

    x, y, sens = floats(2), floats(2), floats(2)
    listed = ParameterTuple([w])
    return (
        ops.GradOperation()(net)(x, y),
        ops.GradOperation(get_all=True)(net)(x, y),
        ops.GradOperation(get_by_list=True)(net, listed)(x, y),
        ops.GradOperation(get_all=True, get_by_list=True)(net, listed)(x, y),
        ops.GradOperation(sens_param=True)(net)(x, y, sens),
        ops.GradOperation(sens_param=True)(lambda x: (x * 2, x * x))(x, (sens, y)),
    )


@case
def jacobians():
    x, y = floats(2), floats(2)
    out, pull_back = ms.vjp(product, x, y)
    pushed = ms.jvp(product, (x, y), (y, x))
    return out, pull_back(floats(2)), pushed, ms.jacrev(ops.sin)(x), ms.jacfwd(ops.sin)(x)


@case
def mapped():
    return ms.vmap(product, (1, None), 1)(floats(2, 3), floats(2))


@case
def compiled():
    (w,) = weights("w")

    @ms.jit
    def forward(x):
        return ops.relu(x * w + 1).sum()

    @ms.jit(jit_level="O0")
    def step(x):
        return ms.value_and_grad(forward, None, [w])(x)

    return forward(floats(2)), step(floats(2)), ms.grad(forward)(floats(2))


@case
def hyper_map():
    scale = ops.MultitypeFuncGraph("scale")

    @scale.register("Number", "Tensor")
    def _by_number(factor, x):
        return x * factor

    @scale.register("Tensor", "Tensor")
    def _by_tensor(factor, x):
        return x / factor

    tensors = floats(2), floats(1)
    return (
        ops.HyperMap()(ops.partial(scale, 2.0), tensors),
        ops.HyperMap(scale)((2, floats(1)), tensors),
        ops.HyperMap()(ops.square, (tensors, tensors)),
        ops.Map()(ops.partial(scale, floats(1)), tensors),
        ops.depend(tensors[0], tensors[1]),
    )


@case
def clipping():
    tensors = floats(2), floats(3)
    return (
        ops.clip_by_global_norm(tensors, 1.0),
        ops.clip_by_global_norm(tensors, 100.0),
        ops.clip_by_norm(tensors, 1.0),
        ops.clip_by_value(tensors, -0.5, 0.5),
    )


report(CASES, globals())
