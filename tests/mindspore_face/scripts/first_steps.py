"""What a newcomer's first programs do: read digits, train by hand, evaluate, save and load."""

import struct
import tempfile
from pathlib import Path

import mindspore as ms
import numpy as np
from mindspore import Tensor, amp, nn, ops
from mindspore.dataset import GeneratorDataset, MnistDataset, transforms, vision
from reporting import floats, report


def digits(folder):
    draws = np.random.RandomState(0)
    labels = draws.randint(0, 10, 12).astype(np.uint8)
    images = draws.randint(0, 256, (12, 28, 28)).astype(np.uint8)
    for name, header, array in [
        ("images-idx3", struct.pack(">4I", 2051, *images.shape), images),
        ("labels-idx1", struct.pack(">2I", 2049, 12), labels),
    ]:
        Path(folder, f"train-{name}-ubyte").write_bytes(header + array.tobytes())
    steps = [
        vision.Resize((8, 8)),
        vision.Rescale(1 / 255, 0),
        vision.Normalize((0.13,), (0.31,)),
        vision.HWC2CHW(),
    ]
    dataset = MnistDataset(folder, shuffle=False).map(steps, "image")
    return dataset.map(transforms.TypeCast(ms.int32), "label").batch(5)


class Classifier(nn.Cell):
    def __init__(self):
        super().__init__()
        self.flatten = nn.Flatten()
        self.layers = nn.SequentialCell(nn.Dense(64, 6), nn.ReLU(), nn.Dense(6, 10))
        for weight in self.trainable_params():
            weight.set_data(floats(*weight.shape) / 10)

    def construct(self, x):
        return self.layers(self.flatten(x))


def train_evaluate_and_reload():
    model, loss_fn = Classifier(), nn.CrossEntropyLoss()
    optimizer = nn.SGD(model.trainable_params(), 0.1)
    scaler = amp.DynamicLossScaler(scale_value=2**8, scale_factor=2, scale_window=2)

    def forward(images, labels):
        logits = model(images)
        return scaler.scale(loss_fn(logits, labels)), logits

    with_gradients = ms.value_and_grad(forward, None, optimizer.parameters, has_aux=True)

    def step(images, labels):
        (loss, _), gradients = with_gradients(images, labels)
        loss, is_finite = scaler.unscale(loss), amp.all_finite(gradients)
        if is_finite:
            loss = ops.depend(loss, optimizer(scaler.unscale(gradients)))
        scaler.adjust(is_finite)
        return loss

    with tempfile.TemporaryDirectory() as folder:
        dataset = digits(folder)
        model.set_train()
        losses = [step(*row) for _ in range(2) for row in dataset.create_tuple_iterator()]
        model.set_train(False)
        hits = sum((model(x).argmax(1) == y).asnumpy().sum() for x, y in dataset)
        ms.save_checkpoint(model, f"{folder}/model.ckpt")
        again = Classifier()
        not_loaded, _ = ms.load_param_into_net(again, ms.load_checkpoint(f"{folder}/model.ckpt"))
        images, labels = next(dataset.create_tuple_iterator())
        chances = nn.Softmax(axis=1)(ms.jit(again.construct)(images))
    shown = f"{losses[0].asnumpy():>7.3f} {chances.argmax(1)} {labels[:3]}"
    return losses, hits, not_loaded, chances, shown, dataset.get_dataset_size()


def differentiate_a_function():
    w, b = ms.Parameter(floats(3, 2), name="w"), ms.Parameter(floats(2), name="b")

    def function(x, y, w, b):
        z = ops.matmul(x, w) + b
        ones = ops.ones_like(z)
        return ops.binary_cross_entropy_with_logits(z, y, ones, ones), ops.stop_gradient(z)

    arguments = ops.ones(3, ms.float32), ops.zeros(2, ms.float32), w, b
    return ms.grad(function, (2, 3))(*arguments), ms.grad(function, 2, has_aux=True)(*arguments)


def share_memory_with_numpy():
    array = np.ones(3)
    tensor = Tensor.from_numpy(array)
    np.add(array, 1, out=array)
    return f"{tensor} {tensor.dtype}"


def iterate_over_an_iterator():
    class Countdown:
        def __iter__(self):
            self.left = iter([3, 2, 1])
            return self

        def __next__(self):
            return next(self.left)

    dataset = GeneratorDataset(source=Countdown(), column_names=["n"]).map(lambda n: n * 2)
    return [str(row) for _ in range(2) for row in dataset]


CASES = [
    train_evaluate_and_reload,
    differentiate_a_function,
    share_memory_with_numpy,
    iterate_over_an_iterator,
]
report(CASES, globals())
