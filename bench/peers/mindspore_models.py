"""The five main models of models.py, written for MindSpore with the same names for the weights."""

import mindspore
import numpy as np
from mindspore import nn, ops


def conv_bn(c_in, c_out, kernel, stride=1):
    conv = nn.Conv2d(c_in, c_out, kernel, stride, "pad", kernel // 2)
    return nn.SequentialCell(conv, nn.BatchNorm2d(c_out))


class Bottleneck(nn.Cell):
    def __init__(self, c_in, width, stride):
        super().__init__()
        c_out = 4 * width
        self.reduce = conv_bn(c_in, width, 1)
        self.spatial = conv_bn(width, width, 3, stride)
        self.expand = conv_bn(width, c_out, 1)
        same_shape = stride == 1 and c_in == c_out
        self.shortcut = nn.Identity() if same_shape else conv_bn(c_in, c_out, 1, stride)

    def construct(self, x):
        y = ops.relu(self.spatial(ops.relu(self.reduce(x))))
        return ops.relu(self.expand(y) + self.shortcut(x))


class StemPool(nn.Cell):
    """After a ReLU, zeros do as padding. MindSpore's own padded pool is its slower one in 3D."""

    def __init__(self):
        super().__init__()
        self.pad = ops.Pad(((0, 0), (0, 0), (1, 1), (1, 1)))
        self.pool = nn.MaxPool2d(3, 2)

    def construct(self, x):
        return self.pool(self.pad(x))


class GlobalPool(nn.Cell):
    def construct(self, x):
        return x.mean((2, 3))


def resnet50(classes=10):
    layers = [conv_bn(3, 64, 7, 2), nn.ReLU(), StemPool()]
    c_in = 64
    for width, depth, stride in [(64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2)]:
        for i in range(depth):
            layers.append(Bottleneck(c_in, width, stride if i == 0 else 1))
            c_in = 4 * width
    return nn.SequentialCell(*layers, GlobalPool(), nn.Flatten(), nn.Dense(c_in, classes))


def layer_norm(width):
    return nn.LayerNorm((width,), epsilon=1e-5)


class DecoderBlock(nn.Cell):
    """MindSpore has no fused attention for the CPU."""

    def __init__(self, length, width, heads):
        super().__init__()
        self.heads, self.scale = heads, (width // heads) ** -0.5
        self.mask = mindspore.Tensor(np.triu(np.full((length, length), -1e9, np.float32), 1))
        self.norm1, self.norm2 = layer_norm(width), layer_norm(width)
        self.qkv, self.mix = nn.Dense(width, 3 * width), nn.Dense(width, width)
        self.up, self.down = nn.Dense(width, 4 * width), nn.Dense(4 * width, width)
        self.scores, self.weigh = ops.BatchMatMul(transpose_b=True), ops.BatchMatMul()

    def construct(self, x):
        batch, length, width = x.shape
        parts = self.qkv(self.norm1(x)).reshape(batch, length, 3, self.heads, -1)
        q, k, v = ops.unstack(parts.transpose(2, 0, 3, 1, 4))
        attended = self.weigh(ops.softmax(self.scores(q * self.scale, k) + self.mask), v)
        x = x + self.mix(attended.transpose(0, 2, 1, 3).reshape(batch, length, width))
        return x + self.down(ops.gelu(self.up(self.norm2(x))))


class Decoder(nn.Cell):
    def __init__(self, vocab=1024, length=128, width=256, heads=8, depth=4):
        super().__init__()
        self.token, self.position = nn.Embedding(vocab, width), nn.Embedding(length, width)
        self.blocks = nn.SequentialCell([DecoderBlock(length, width, heads) for _ in range(depth)])
        self.norm, self.head = layer_norm(width), nn.Dense(width, vocab)

    def construct(self, tokens):
        x = self.token(tokens) + self.position(ops.arange(tokens.shape[1]))
        return self.head(self.norm(self.blocks(x))).reshape(tokens.size, -1)


def mlp():
    return nn.SequentialCell(
        nn.Dense(10, 100), nn.ReLU(), nn.Dense(100, 50), nn.ReLU(), nn.Dense(50, 2)
    )


class Landmarks(nn.Cell):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv1d(2, 512, 131, pad_mode="valid", has_bias=True)

    def construct(self, frames):
        rows = ops.cat([frames[i] for i in range(frames.shape[0])])
        embedded = self.conv(rows).squeeze(-1)
        return ops.stack(ops.split(embedded, frames.shape[1]))
