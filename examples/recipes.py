"""The settings that decide what a training run computes. Each is a flag of train_resnet50.py."""

import argparse
import dataclasses
import math
from dataclasses import dataclass
from typing import Any


def setting(default: float | str, meaning: str, least: float = 0, **options: Any) -> Any:
    return dataclasses.field(default=default, metadata={"help": meaning, "least": least, **options})


@dataclass(frozen=True)
class Recipe:
    steps: int = setting(200, "training steps, unless --epochs is given", least=1)
    epochs: int = setting(0, "passes over the training images")
    batch_size: int = setting(32, "images in a step, on each rank", least=2)
    image_size: int = setting(32, "the side to which images are resized", least=1)
    crop_padding: int = setting(0, "how far a random crop may shift an image")
    first_rate: float = setting(0.0, "the learning rate of the first step")
    peak_rate: float = setting(0.015, "the learning rate after the warm-up")
    warm_up: float = setting(0.1, "the share of the steps in which the rate rises")
    decay_power: float = setting(1.0, "the rate then falls as this power of the steps left")
    weight_decay: float = setting(1e-4, "for the weights of convolutions and the classifier")
    width: int = setting(64, "channels of the first layer, to which all others scale", least=1)
    branch_gain: float = setting(0.0, "the first value of each residual branch's last gamma")
    amp_level: str = setting("O0", "O1 to O3 compute in float16", choices=("O0", "O1", "O2", "O3"))
    loss_scale: float = setting(2.0**16, "the first loss scale", least=1)
    scale_window: int = setting(50, "finite steps before the scale doubles; 0 keeps it fixed")
    seed: int = setting(1, "of the first weights, the data order and the random transforms")

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value, least = getattr(self, field.name), field.metadata["least"]
            if not isinstance(value, str) and not least <= value < math.inf:
                raise ValueError(f"{flag(field.name)} must be at least {least}, got {value}")
        if self.warm_up > 1:
            raise ValueError(f"--warm-up must be at most 1, got {self.warm_up}")

    def learning_rates(self, steps: int) -> list[float]:
        rising = round(self.warm_up * steps)
        slope, falling = (self.peak_rate - self.first_rate) / max(rising, 1), steps - rising
        return [self.first_rate + slope * step for step in range(rising)] + [
            self.peak_rate * (1 - step / falling) ** self.decay_power for step in range(falling)
        ]


RECIPES = {
    "quick": Recipe(),
    # MindSpore's for CIFAR-10 on one device. On accelerators it adds `--amp-level O3`.
    "official": Recipe(
        epochs=90,
        image_size=224,
        crop_padding=4,
        first_rate=0.01,
        peak_rate=0.0125,
        warm_up=5 / 90,
        decay_power=2.0,
        branch_gain=1.0,
        loss_scale=1024.0,
        scale_window=0,
    ),
}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def add_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("recipe", "A flag overrides the recipe's own value.")
    group.add_argument("--recipe", choices=RECIPES, default="quick", help="(default: quick)")
    length = group.add_mutually_exclusive_group()
    for field in dataclasses.fields(Recipe):
        values = ", ".join(f"{name}: {getattr(each, field.name)}" for name, each in RECIPES.items())
        (length if field.name in ("steps", "epochs") else group).add_argument(
            flag(field.name),
            type=field.type,
            choices=field.metadata.get("choices"),
            metavar=None if field.type is str else "N",
            help=f"{field.metadata['help']} ({values})",
        )


def chosen(args: argparse.Namespace) -> Recipe:
    given = {name: value for name in vars(Recipe()) if (value := getattr(args, name)) is not None}
    if "steps" in given:
        given["epochs"] = 0
    return dataclasses.replace(RECIPES[args.recipe], **given)
