from pathlib import Path

import mindspore as ms
from mindspore.dataset import Cifar10Dataset
from mindspore.dataset.vision import RandomCrop
from mindtorch import torch


class Classifier(ms.nn.Cell):
    def __init__(self):
        super().__init__()
        self.dense = ms.nn.Dense(3, 10)

    def construct(self, images, labels):
        return ms.ops.cross_entropy(self.dense(images.float().mean((1, 2))), labels.int())


folder, steps_done, epochs = ".", 1, 2
Path("data_batch_1.bin").write_bytes(bytes(3073 * 40))
net = Classifier()
model = ms.Model(net, optimizer=ms.nn.SGD(net.trainable_params()))

layer = torch.nn.Linear(4, 2)
optimizer = torch.optim.SGD(layer.parameters(), lr=0.1)
images, labels = torch.ones(3, 4), torch.tensor([0, 1, 1])


def forward(images, labels):
    logits = layer(images)
    return torch.nn.functional.cross_entropy(logits, labels), logits
