"""ResNet-50 as a MindSpore cell, with the layers and parameter names of the official one."""

from mindspore import Tensor, nn, ops
from mindspore.common.initializer import TruncatedNormal


def convolution(inputs: int, outputs: int, size: int = 1, stride: int = 1) -> nn.Cell:
    return nn.Conv2d(inputs, outputs, size, stride, weight_init="xavier_uniform")


def norm(channels: int, gamma: float = 1.0) -> nn.Cell:
    return nn.BatchNorm2d(channels, eps=1e-4, gamma_init=gamma)


class Bottleneck(nn.Cell):
    def __init__(self, inputs: int, outputs: int, stride: int, branch_gain: float) -> None:
        super().__init__()
        narrow = outputs // 4
        self.conv1, self.bn1 = convolution(inputs, narrow), norm(narrow)
        self.conv2, self.bn2 = convolution(narrow, narrow, 3, stride), norm(narrow)
        self.conv3, self.bn3 = convolution(narrow, outputs), norm(outputs, branch_gain)
        self.down_sample_layer = (
            nn.Identity()
            if inputs == outputs
            else nn.SequentialCell(convolution(inputs, outputs, 1, stride), norm(outputs))
        )

    def construct(self, x: Tensor) -> Tensor:
        branch = ops.relu(self.bn1(self.conv1(x)))
        branch = ops.relu(self.bn2(self.conv2(branch)))
        return ops.relu(self.bn3(self.conv3(branch)) + self.down_sample_layer(x))


class ResNet50(nn.Cell):
    """With a `branch_gain` of 0 each block starts as the identity, and learning starts at once."""

    def __init__(self, classes: int, width: int = 64, branch_gain: float = 1.0) -> None:
        super().__init__()

        def stage(count: int, inputs: int, outputs: int, stride: int) -> nn.Cell:
            shapes = [(inputs, outputs, stride)] + [(outputs, outputs, 1)] * (count - 1)
            return nn.SequentialCell([Bottleneck(*each, branch_gain) for each in shapes])

        self.conv1, self.bn1 = convolution(3, width, 7, 2), norm(width)
        self.maxpool = nn.MaxPool2d(3, 2, "same")
        self.layer1 = stage(3, width, 4 * width, 1)
        self.layer2 = stage(4, 4 * width, 8 * width, 2)
        self.layer3 = stage(6, 8 * width, 16 * width, 2)
        self.layer4 = stage(3, 16 * width, 32 * width, 2)
        self.end_point = nn.Dense(32 * width, classes, TruncatedNormal(0.01), "zeros")

    def construct(self, images: Tensor) -> Tensor:
        x = self.maxpool(ops.relu(self.bn1(self.conv1(images))))
        x = self.layer4(self.layer3(self.layer2(self.layer1(x))))
        return self.end_point(x.mean((2, 3)))
