"""Trains ResNet-50, tests it, exports it, and checks that every file predicts the same.

This is a MindSpore program: run it with `trivet run`. SIGTERM or Ctrl-C saves a checkpoint, and the
same command then goes on from there, to the very weights that an unbroken run would give. With
`trivet run --nproc N`, or under `mpirun`, each rank trains on its own batches.
"""

import argparse
import contextlib
import itertools
import json
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import image_data
import mindspore as ms
import numpy as np
import recipes
from mindspore import amp, communication, dataset, nn, ops
from mindspore.dataset import vision
from resnet import ResNet50
from tqdm import tqdm

MEAN, DEVIATION = (0.4914, 0.4822, 0.4465), (0.2023, 0.1994, 0.2010)
MOMENTUM = 0.9
TEST_BATCH = 250  # for images that are not enlarged
TOLERANCE = 1e-4  # of the largest logit, or of one if that is larger
INFER = "trivet-infer"

# MindSpore 2.6 dropped the older name. Trivet has both.
ms_function = getattr(ms, "ms_function", ms.jit)


def batches_of(split: image_data.Split, recipe: recipes.Recipe, is_training: bool):
    side = image_data.IMAGE_SHAPE[-1]
    transforms = []
    if is_training:
        transforms += [vision.RandomCrop(side, recipe.crop_padding), vision.RandomHorizontalFlip()]
    if recipe.image_size != side:
        transforms.append(vision.Resize(recipe.image_size))
    transforms += [vision.Rescale(1 / 255, 0), vision.Normalize(MEAN, DEVIATION), vision.HWC2CHW()]
    columns = {"image": split.images.transpose(0, 2, 3, 1), "label": split.labels.astype(np.int32)}
    ranks, shard = communication.get_group_size(), {}
    if is_training and ranks > 1:
        shard = {"num_shards": ranks, "shard_id": communication.get_rank()}
    rows = dataset.NumpySlicesDataset(columns, shuffle=is_training, **shard).map(
        transforms, "image"
    )
    batch_size = recipe.batch_size if is_training or recipe.image_size > side else TEST_BATCH
    return rows.batch(batch_size, drop_remainder=is_training)


def of_all_ranks(number: int) -> list[int]:
    """Waits for them."""
    return ops.AllGather()(ms.Tensor([number], ms.int32)).asnumpy().tolist()


class Training:
    """All that changes from one step to the next."""

    def __init__(self, recipe: recipes.Recipe, split: image_data.Split) -> None:
        self.ranks, self.is_first_rank = (
            communication.get_group_size(),
            communication.get_rank() == 0,
        )
        if (images := len(split.labels) // self.ranks) < recipe.batch_size:
            raise ValueError(f"--batch-size must be at most the {images} images of a rank")
        ms.set_seed(recipe.seed)
        self.identity = vars(recipe) | {"data": split.fingerprint()}
        self.data = batches_of(split, recipe, is_training=True)
        self.step = 0
        self.steps = recipe.epochs * self.data.get_dataset_size() or recipe.steps

        self.network = ResNet50(image_data.CLASSES, recipe.width, recipe.branch_gain)
        amp.auto_mixed_precision(self.network, recipe.amp_level).set_train()
        self.criterion = nn.SoftmaxCrossEntropyWithLogits(sparse=True, reduction="mean")
        weights = self.network.trainable_params()
        groups = [
            {"params": [w for w in weights if w.ndim > 1], "weight_decay": recipe.weight_decay},
            {"params": [w for w in weights if w.ndim == 1]},
        ]
        self.optimizer = nn.Momentum(groups, recipe.learning_rates(self.steps), MOMENTUM)
        self.average = nn.DistributedGradReducer(self.optimizer.parameters, mean=True)
        self.scaler = (
            amp.DynamicLossScaler(recipe.loss_scale, 2, recipe.scale_window)
            if recipe.scale_window
            else amp.StaticLossScaler(recipe.loss_scale)
        )

    def say(self, text: str) -> None:
        if self.is_first_rank:
            print(text, flush=True)

    def scaled_loss(self, images: ms.Tensor, labels: ms.Tensor):
        loss = self.criterion(self.network(images), labels)
        return self.scaler.scale(loss), loss

    @ms_function
    def gradients(self, images: ms.Tensor, labels: ms.Tensor):
        weights = self.optimizer.parameters
        differentiated = ms.value_and_grad(self.scaled_loss, None, weights, has_aux=True)
        (_, loss), scaled = differentiated(images, labels)
        scaled = self.average(scaled)  # so all ranks see any one's overflow
        return loss, scaled, amp.all_finite(scaled)

    @ms_function
    def update(self, scaled_gradients: tuple[ms.Tensor, ...]) -> None:
        self.optimizer(self.scaler.unscale(scaled_gradients))

    def losses(self) -> Iterator[float]:
        """Takes the steps that are left. One whose gradients overflow only lowers the scale."""
        self.data.set_init_step(self.step)
        batches = itertools.chain.from_iterable(itertools.repeat(self.data.create_tuple_iterator()))
        for batch in itertools.islice(batches, self.steps - self.step):
            loss, gradients, are_finite = self.gradients(*batch)
            if are_finite:
                self.update(gradients)
            self.scaler.adjust(are_finite)
            self.step += 1
            yield float(loss)

    def parameters(self) -> dict[str, ms.Parameter]:
        """The optimizer's include its velocities, the schedule and the place in it."""
        scale = [each for each in vars(self.scaler).values() if isinstance(each, ms.Parameter)]
        found = [*self.network.get_parameters(), *self.optimizer.get_parameters(), *scale]
        return {each.name: each for each in found}

    def save(self, path: Path) -> None:
        """The data's order and random transforms follow from the seed and the step."""
        progress = {
            "identity": json.dumps(self.identity),
            "ranks": self.ranks,
            "step_num": self.step,
            "random_state": ms.get_rng_state(),
        }
        if self.is_first_rank:
            ms.save_checkpoint(self.parameters(), str(path), append_dict=progress, crc_check=True)
        of_all_ranks(self.step)  # none may end the job before the file is whole

    def restore(self, path: Path) -> None:
        saved = ms.load_checkpoint(str(path), crc_check=True)
        # A setting that is newer than the file had its default value in that run.
        identity = vars(recipes.Recipe()) | json.loads(saved.get("identity", "{}"))
        for name, value in self.identity.items():
            if identity.get(name) != value:
                raise ValueError(
                    f"{path} is of a run with {recipes.flag(name)} {identity.get(name)}, "
                    f"not {value}; pass another --out, or --no-resume to replace it"
                )
        if (ranks := int(saved.get("ranks", 1))) != self.ranks:
            raise ValueError(f"{path} is of a run with {ranks} ranks, not {self.ranks}")
        for name, parameter in self.parameters().items():
            parameter.set_data(saved[name])
        self.step = int(saved["step_num"])
        ms.set_rng_state(saved["random_state"])


@contextlib.contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Collects requests to stop, so that a step is never cut in half."""
    received: list[int] = []
    before = {
        number: signal.signal(number, lambda number, _: received.append(number))
        for number in (signal.SIGTERM, signal.SIGINT)
    }
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def train(training: Training, checkpoint: Path, minutes_between_saves: float) -> None:
    steps = {"total": training.steps, "initial": training.step, "unit": "step"}
    bar, stop = tqdm(desc="Training", disable=not training.is_first_rank, **steps), 0
    with deferred_signals() as stops, bar:
        saved_at = time.monotonic()
        for loss in training.losses():
            scale = float(training.scaler.scale_value)
            bar.set_postfix_str(f"loss {loss:.3f}, scale {scale:.10g}", refresh=False)
            bar.update()
            # Signals and clocks differ among the ranks, which must act in the same step.
            stop = max(of_all_ranks(stops[0] if stops else 0))
            if stop or training.step == training.steps:
                training.save(checkpoint)
                break
            if any(of_all_ranks(int(time.monotonic() - saved_at >= 60 * minutes_between_saves))):
                training.save(checkpoint)
                saved_at = time.monotonic()
    if stop or stops:
        training.say(
            f"Stopped after step {training.step} of {training.steps}, and saved {checkpoint}"
        )
        sys.exit(128 + (stop or stops[0]))


def count_correct(network: nn.Cell, data) -> int:
    predict, correct = ms_function(network.construct), 0
    for images, labels in tqdm(data, "Testing ", data.get_dataset_size(), unit="batch"):
        correct += int((predict(images).argmax(1) == labels).sum())
    return correct


def infer_natively(program: str, model: Path, images: ms.Tensor) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        given, found = Path(folder, "images.npy"), Path(folder, "logits.npy")
        np.save(given, images.asnumpy())
        subprocess.run([program, model, given, "-o", found], check=True)
        return np.load(found)


def exported_logits(checkpoint: Path, width: int, images: ms.Tensor) -> dict[str, np.ndarray]:
    """Exports the checkpoint's network for any batch size, and gives what each file predicts."""
    network = ResNet50(image_data.CLASSES, width)
    ms.load_param_into_net(network, ms.load_checkpoint(str(checkpoint)))
    any_batch = ms.Tensor(shape=[None, *images.shape[1:]], dtype=ms.float32)
    mindir, onnx = checkpoint.with_suffix(".mindir"), checkpoint.with_suffix(".onnx")
    ms.export(network, any_batch, file_name=str(mindir), file_format="MINDIR")
    ms.export(network, any_batch, file_name=str(onnx), file_format="ONNX")
    logits = {
        f"{checkpoint} in a new network": network(images).asnumpy(),
        f"{mindir} in a GraphCell": nn.GraphCell(ms.load(str(mindir)))(images).asnumpy(),
    }
    if program := shutil.which(INFER) or shutil.which(Path(sys.executable).with_name(INFER)):
        for model in (mindir, onnx):
            logits[f"{model} in {INFER}"] = infer_natively(program, model, images)
    else:
        print(f"{INFER} is not on the PATH, so {onnx} goes unchecked")
    return logits


def compare(expected: np.ndarray, found: dict[str, np.ndarray]) -> None:
    print(f"Largest difference from the trained network's logits, on {len(expected)} images:")
    magnitude = max(np.abs(expected).max(), 1)
    differences = {name: np.abs(each - expected).max() / magnitude for name, each in found.items()}
    for name, difference in differences.items():
        print(f"  {difference:.1e}  {name}")
    if not all(difference <= TOLERANCE for difference in differences.values()):
        sys.exit(f"The predictions differ by more than {TOLERANCE}")


def new_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    image_data.add_flag(parser)
    add("--out", type=Path, default="runs", metavar="DIR", help="for the files (default: runs)")
    add("--no-resume", action="store_true", help="start anew, and replace the checkpoint in --out")
    add("--save-minutes", type=float, default=10, metavar="N", help="between saves (default: 10)")
    add("--mode", choices=("pynative", "graph"), default="pynative", help="(default: pynative)")
    recipes.add_flags(parser)
    return parser


def main() -> None:
    parser = new_parser()
    args = parser.parse_args()
    ms.set_context(mode=ms.GRAPH_MODE if args.mode == "graph" else ms.PYNATIVE_MODE)
    communication.init()
    checkpoint = args.out.expanduser() / "resnet50.ckpt"
    try:
        recipe = recipes.chosen(args)
        name, training_split, test_split = image_data.load(args.data.expanduser())
        training = Training(recipe, training_split)
        checkpoint.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=checkpoint.parent).close()  # better refused now than in hours
        if checkpoint.exists() and not args.no_resume:
            training.restore(checkpoint)
            training.say(f"Resuming {checkpoint} after step {training.step} of {training.steps}")
        if len(set(of_all_ranks(training.step))) > 1:
            raise ValueError(f"the ranks see different files as {checkpoint}; share its folder")
    except (image_data.DataError, ValueError, OSError) as error:
        parser.exit(2, f"{parser.prog}: error: {error}\n")

    ranks = f", on {training.ranks} ranks" if training.ranks > 1 else ""
    training.say(f"ResNet-50 on {name}, in {args.mode} mode{ranks}")
    train(training, checkpoint, args.save_minutes)
    if not training.is_first_rank:
        return

    network = training.network.set_train(False)
    if recipe.amp_level != "O0":
        network.to_float(ms.float32)  # as the exported files compute
    test_data = batches_of(test_split, recipe, is_training=False)
    tested, seen = len(test_split.labels), training.steps * recipe.batch_size * training.ranks
    score = count_correct(network, test_data) / tested
    print(f"Accuracy: {score:.1%} on {tested} test images, after training on {seen}")

    images = next(test_data.create_tuple_iterator())[0][:16]
    compare(network(images).asnumpy(), exported_logits(checkpoint, recipe.width, images))


if __name__ == "__main__":
    main()
