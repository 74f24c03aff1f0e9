"""Whole programs: each trains a network for some steps, and answers with its losses."""

import math

import mindspore as ms
from mindspore import amp, nn, ops
from networks import with_drawn_weights
from reporting import floats, ints, report

STEPS = 6


def losses(network, optimizer, batch, criterion=None):
    """The loop of MindSpore's tutorials. The last loss is the evaluation's."""
    criterion = criterion or nn.CrossEntropyLoss()

    def forward(inputs, labels):
        logits = network(inputs)
        return criterion(logits, labels), logits

    gradient_fn = ms.value_and_grad(forward, None, optimizer.parameters, has_aux=True)
    network.set_train()
    found = []
    for _ in range(STEPS):
        (loss, _), gradients = gradient_fn(*batch)
        optimizer(gradients)
        found.append(float(loss))
    network.set_train(False)
    return [*found, float(forward(*batch)[0])]


class LeNet(nn.Cell):
    def __init__(self):
        super().__init__()
        self.conv1 = nn.Conv2d(1, 6, 5, pad_mode="valid")
        self.conv2 = nn.Conv2d(6, 16, 5, pad_mode="valid")
        self.pool, self.relu, self.flatten = nn.MaxPool2d(2, 2), nn.ReLU(), nn.Flatten()
        self.fc1 = nn.Dense(16 * 5 * 5, 120, activation="relu")
        self.fc2 = nn.Dense(120, 84, activation="relu")
        self.fc3 = nn.Dense(84, 10)

    def construct(self, x):
        x = self.pool(self.relu(self.conv1(x)))
        x = self.pool(self.relu(self.conv2(x)))
        return self.fc3(self.fc2(self.fc1(self.flatten(x))))


def lenet():
    network = with_drawn_weights(LeNet(), 0.15)
    optimizer = nn.Momentum(network.trainable_params(), 0.01, 0.9)
    criterion = nn.SoftmaxCrossEntropyWithLogits(sparse=True, reduction="mean")
    return losses(network, optimizer, (floats(8, 1, 32, 32), ints(8, high=10)), criterion)


def conv_norm(inputs, outputs, size=1, stride=1):
    return [nn.Conv2d(inputs, outputs, size, stride), nn.BatchNorm2d(outputs, eps=1e-4)]


class Bottleneck(nn.Cell):
    def __init__(self, inputs, outputs, stride):
        super().__init__()
        narrow = outputs // 4
        self.branch = nn.SequentialCell(
            *(*conv_norm(inputs, narrow), nn.ReLU()),
            *(*conv_norm(narrow, narrow, 3, stride), nn.ReLU()),
            *conv_norm(narrow, outputs),
        )
        self.skip = nn.Identity()
        if inputs != outputs:
            self.skip = nn.SequentialCell(conv_norm(inputs, outputs, 1, stride))

    def construct(self, x):
        return ops.relu(self.branch(x) + self.skip(x))


class ResNet(nn.Cell):
    def __init__(self):
        super().__init__()
        self.stem = nn.SequentialCell(*conv_norm(3, 8, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, "same"))
        shapes = [(8, 16, 1), (16, 16, 1), (16, 32, 2), (32, 32, 1)]
        self.blocks = nn.SequentialCell([Bottleneck(*each) for each in shapes])
        self.mean, self.flatten = ops.ReduceMean(keep_dims=True), nn.Flatten()
        self.classifier = nn.Dense(32, 10)

    def construct(self, x):
        return self.classifier(self.flatten(self.mean(self.blocks(self.stem(x)), (2, 3))))


def resnet():
    """With the official recipe's groups and rates, a compiled forward pass and a loss scale."""
    network = with_drawn_weights(ResNet())
    weights = network.trainable_params()
    groups = [
        {"params": [each for each in weights if each.ndim > 1], "weight_decay": 1e-2},
        {"params": [each for each in weights if each.ndim == 1]},
        {"order_params": weights},
    ]
    optimizer = nn.Momentum(groups, [0.01 * (1 - step / STEPS) ** 2 for step in range(STEPS)], 0.9)
    criterion, scaler = nn.CrossEntropyLoss(), amp.DynamicLossScaler(1024, 2, 2)
    images, labels = floats(8, 3, 32, 32), ints(8, high=10)

    @ms.jit
    def forward(images, labels):
        return scaler.scale(criterion(network(images), labels))

    network.set_train()
    found = []
    for _ in range(STEPS):
        loss, gradients = ms.value_and_grad(forward, None, weights)(images, labels)
        found.append(float(scaler.unscale(loss)))
        optimizer(scaler.unscale(gradients))
        scaler.adjust(amp.all_finite(gradients))
    network.set_train(False)
    return found, float(scaler.scale_value), float(criterion(network(images), labels))


class Sentiment(nn.Cell):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(20, 8)
        self.rnn = nn.LSTM(8, 12, num_layers=2, batch_first=True, bidirectional=True)
        self.fc = nn.Dense(24, 1)

    def construct(self, words):
        _, (hidden, _) = self.rnn(self.embedding(words))
        return self.fc(ops.concat((hidden[-2, :, :], hidden[-1, :, :]), axis=1))


def lstm():
    network = with_drawn_weights(Sentiment())
    batch = ints(6, 9, high=20), ints(6, 1, high=2).astype(ms.float32)
    return losses(network, nn.Adam(network.trainable_params(), 0.01), batch, nn.BCEWithLogitsLoss())


class CausalAttention(nn.Cell):
    """Written out, as model zoos do."""

    def __init__(self, width, heads):
        super().__init__()
        self.heads = heads
        self.norm = nn.LayerNorm((width,))
        self.qkv, self.out = nn.Dense(width, 3 * width, has_bias=False), nn.Dense(width, width)

    def construct(self, x):
        batch, length, width = x.shape
        qkv = self.qkv(self.norm(x)).reshape(batch, length, 3, self.heads, -1)
        q, k, v = ops.unstack(ops.transpose(qkv, (2, 0, 3, 1, 4)), axis=0)
        scores = ops.matmul(q, k.swapaxes(-1, -2)) / math.sqrt(q.shape[-1])
        scores = scores.masked_fill(ops.tril(ops.ones((length, length))) == 0, -1e9)
        mixed = ops.matmul(ops.softmax(scores, -1), v)
        return x + self.out(mixed.transpose(0, 2, 1, 3).reshape(batch, length, width))


class Tagger(nn.Cell):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(20, 16)
        self.positions = ms.Parameter(ops.zeros((7, 16)))
        self.attention = CausalAttention(16, 4)
        self.encoder = nn.TransformerEncoderLayer(16, 2, 32, 0.0, "gelu", batch_first=True)
        self.head = nn.Dense(16, 5)

    def construct(self, words):
        x = self.encoder(self.attention(self.embedding(words) + self.positions))
        return self.head(x).view(-1, 5)


def attention():
    network = with_drawn_weights(Tagger())
    optimizer = nn.AdamWeightDecay(network.trainable_params(), 1e-3, weight_decay=0.1)
    return losses(network, optimizer, (ints(4, 7, high=20), ints(4 * 7)))


def own_loop_over_a_helper():
    columns = floats(6, 3).asnumpy(), ints(6, high=2).asnumpy()
    data = ms.dataset.NumpySlicesDataset(columns, shuffle=False).batch(2)
    network = with_drawn_weights(nn.Dense(3, 2))
    optimizer = nn.SGD(network.trainable_params(), 0.1)
    step = nn.TrainOneStepCell(nn.WithLossCell(network, nn.CrossEntropyLoss()), optimizer)
    helper = ms.DatasetHelper(data, dataset_sink_mode=False, epoch_num=2)
    return [[step(*batch) for batch in helper] for _ in range(2)]


class ZooStep(nn.Cell):
    """A training cell as the model zoo writes them."""

    def __init__(self, network, optimizer):
        super().__init__(auto_prefix=False)
        self.network, self.optimizer = network.set_grad(), optimizer
        self.grad = ops.composite.GradOperation(get_by_list=True, sens_param=True)
        self.grad_reducer = ops.functional.identity

    def construct(self, *batch):
        loss = self.network(*batch)
        sens = ops.Fill()(ops.DType()(loss), ops.Shape()(loss), 2.0)
        gradients = self.grad(self.network, self.optimizer.parameters)(*batch, sens)
        return ops.depend(loss, self.optimizer(self.grad_reducer(gradients)))


def own_training_cell():
    network, batch = with_drawn_weights(nn.Dense(3, 1)), (floats(4, 3), floats(4, 1))
    optimizer = nn.Momentum(network.trainable_params(), 0.01, 0.9)
    step = ZooStep(nn.WithLossCell(network, nn.MSELoss()), optimizer)
    return [step(*batch) for _ in range(3)]


def what_a_job_logs():
    from mindspore.parallel._utils import _get_device_num, _get_gradients_mean, _get_parallel_mode

    cpu = ms.device_context.cpu
    return [
        (ms.hal.is_available("CPU"), ms.hal.device_count(), cpu.is_available(), cpu.device_count()),
        (ms.hal.max_memory_allocated(), ms.runtime.memory_reserved()),
        (_get_device_num(), _get_gradients_mean(), _get_parallel_mode()),
    ]


report(
    [lenet, resnet, lstm, attention, own_loop_over_a_helper, own_training_cell, what_a_job_logs],
    globals(),
)
