"""Trains ResNet-50 from scratch for a fixed time, and reports its accuracy on the test images.

This is a plain PyTorch program: `trivet run` and `python` both run it.
"""

import argparse
import itertools
import time
from collections.abc import Iterator

import image_data
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, TensorDataset
from tqdm import tqdm

BATCH = 32
PEAK_RATE = 0.03
WARM_UP = 0.1  # of the training time


class ConvNorm(nn.Sequential):
    def __init__(self, inputs: int, outputs: int, size: int = 1, stride: int = 1) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, size, stride, padding=size // 2, bias=False)
        self.norm = nn.BatchNorm2d(outputs)


class Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        narrow = outputs // 4
        self.branch = nn.Sequential(
            ConvNorm(inputs, narrow),
            nn.ReLU(inplace=True),
            ConvNorm(narrow, narrow, 3, stride),
            nn.ReLU(inplace=True),
            ConvNorm(narrow, outputs),
        )
        # A block that starts as the identity lets a deep network learn from its first steps.
        nn.init.zeros_(self.branch[-1].norm.weight)
        self.skip = nn.Identity() if inputs == outputs else ConvNorm(inputs, outputs, 1, stride)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return F.relu(self.branch(x) + self.skip(x), inplace=True)


def resnet50() -> nn.Module:
    widths = [64] + [256] * 3 + [512] * 4 + [1024] * 6 + [2048] * 3
    blocks = [Residual(a, b, stride=2 if b == 2 * a else 1) for a, b in itertools.pairwise(widths)]
    stem = [ConvNorm(3, widths[0], 7, 2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)]
    head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(widths[-1], image_data.CLASSES)]
    return nn.Sequential(*stem, *blocks, *head)


def as_dataset(split: image_data.Split) -> TensorDataset:
    return TensorDataset(torch.from_numpy(split.images), torch.from_numpy(split.labels))


def normalized(images: torch.Tensor) -> torch.Tensor:
    return (images / 255 - 0.4) / 0.3


def endless_batches(data: TensorDataset) -> Iterator[list[torch.Tensor]]:
    loader = DataLoader(data, min(BATCH, len(data)), shuffle=True, drop_last=True)
    return itertools.chain.from_iterable(itertools.repeat(loader))


def train(model: nn.Module, data: TensorDataset, seconds: float) -> int:
    """Returns the number of images seen. The rate follows the clock, to fit any machine."""
    optimizer = torch.optim.SGD(model.parameters(), PEAK_RATE, momentum=0.9, weight_decay=1e-4)
    layout = "Training {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
    start, done, seen = time.monotonic(), 0.0, 0
    with tqdm(total=1.0, bar_format=layout, mininterval=0.5) as bar:
        for images, labels in endless_batches(data):
            rate = PEAK_RATE * min(done / WARM_UP, (1 - done) / (1 - WARM_UP))
            optimizer.param_groups[0]["lr"] = rate
            optimizer.zero_grad()
            loss = F.cross_entropy(model(normalized(images)), labels)
            loss.backward()
            optimizer.step()

            seen += len(labels)
            done = min((time.monotonic() - start) / seconds, 1.0)
            bar.set_postfix_str(f"{seen} images, loss {loss.item():.3f}", refresh=False)
            bar.update(done - bar.n)
            if done == 1.0:
                break
    return seen


@torch.no_grad()
def accuracy(model: nn.Module, data: TensorDataset) -> float:
    model.eval()
    correct = 0
    for images, labels in tqdm(DataLoader(data, 100), "Testing ", unit="batch", mininterval=0.5):
        correct += (model(normalized(images)).argmax(1) == labels).sum().item()
    return correct / len(data)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    image_data.add_flag(parser)
    parser.add_argument("--seconds", type=float, default=60, help="training time (default: 60)")
    args = parser.parse_args()
    if not args.seconds > 0:
        parser.error(f"--seconds must be positive, got {args.seconds}")
    try:
        name, training, test = image_data.load(args.data.expanduser())
    except image_data.DataError as error:
        parser.error(str(error))

    print(f"ResNet-50 on {name}, {torch.get_num_threads()} threads", flush=True)
    torch.manual_seed(0)
    model = resnet50()
    seen = train(model, as_dataset(training), args.seconds)
    score = accuracy(model, as_dataset(test))
    print(f"Accuracy: {score:.1%} on {len(test.labels)} test images, after training on {seen}")


if __name__ == "__main__":
    main()
