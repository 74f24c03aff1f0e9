"""Writes this release's samples into stored/VERSION. One that is there already is never rewritten.

A sample of state also holds what its writer went on to compute, for a later release to repeat. So
the functions that both use must keep their meaning.
"""

import json
import lzma
import os
import pickle
import shutil
import subprocess
import tempfile
from pathlib import Path

import launcher
import numpy as np

import trivet
from trivet import nn, optim
from trivet.compat import mindspore as ms
from trivet.optim import lr_scheduler

STORED = Path(__file__).with_name("stored")
INFER = launcher.ROOT / "build/bin/trivet-infer"
WEIGHTS = {"weight": np.float32([[1, -2, 3], [0.5, 0, -1]]), "bias": np.float32([0.25, 1])}
DTYPES = """bool uint8 uint16 uint32 uint64 int8 int16 int32 int64 float16 bfloat16 float32 float64
complex64"""
OPTIMIZERS = """ASGD Adadelta Adafactor Adagrad Adam AdamW Adamax LBFGS Muon NAdam RAdam RMSprop
Rprop SGD SparseAdam"""
SCHEDULERS = {
    "ChainedScheduler": lambda o: lr_scheduler.ChainedScheduler([lr_scheduler.LinearLR(o)]),
    "ConstantLR": lambda o: lr_scheduler.ConstantLR(o, total_iters=4),
    "CosineAnnealingLR": lambda o: lr_scheduler.CosineAnnealingLR(o, 9),
    "CosineAnnealingWarmRestarts": lambda o: lr_scheduler.CosineAnnealingWarmRestarts(o, 2, 2),
    "CyclicLR": lambda o: lr_scheduler.CyclicLR(o, 0.01, 0.1, 4),
    "ExponentialLR": lambda o: lr_scheduler.ExponentialLR(o, 0.9),
    "LambdaLR": lambda o: lr_scheduler.LambdaLR(o, lambda step: 1 / (1 + step)),
    "MultiStepLR": lambda o: lr_scheduler.MultiStepLR(o, [1, 4]),
    "MultiplicativeLR": lambda o: lr_scheduler.MultiplicativeLR(o, lambda step: 1 / step),
    "OneCycleLR": lambda o: lr_scheduler.OneCycleLR(o, 0.1, 9),
    "PolynomialLR": lambda o: lr_scheduler.PolynomialLR(o, 9),
    "ReduceLROnPlateau": lambda o: lr_scheduler.ReduceLROnPlateau(o, patience=3, threshold=0.99),
    "SequentialLR": lambda o: lr_scheduler.SequentialLR(
        o, [lr_scheduler.LinearLR(o), lr_scheduler.StepLR(o, 1)], [4]
    ),
    "StepLR": lambda o: lr_scheduler.StepLR(o, 2),
}
CELL_OPTIMIZERS = "AdaMax Adadelta Adagrad Adam AdamWeightDecay Momentum RMSProp SGD"
EXAMPLE_FLAGS = "--data . --width 1 --batch-size 4 --steps 3 --scale-window 2"


def wave(*sizes):
    return trivet.arange(float(np.prod(sizes))).sin().view(sizes)


# Weights and models


class Net(nn.Linear):
    def forward(self, x):
        y = super().forward(x).relu()
        return {"y": y, "total": y.sum()}


def new_net():
    net = Net(3, 2)
    net.load_state_dict({name: trivet.tensor(value) for name, value in WEIGHTS.items()})
    return net


def save_in_each_format(values, stem):
    trivet.save(values, f"{stem}.pt")
    trivet.save(values, f"{stem}.stream.pt", _use_new_zipfile_serialization=False)
    for suffix in ("ckpt", "safetensors"):
        ms.save_checkpoint(values, f"{stem}.{suffix}", crc_check=True, format=suffix)


def write_weights():
    save_in_each_format({**new_net().state_dict(), "note": "试"}, "weights")
    ones = {name: trivet.tensor([0, 1], dtype=getattr(trivet, name)) for name in DTYPES.split()}
    save_in_each_format(ones, "dtypes")


def write_models():
    net, example, sizes = new_net(), (trivet.ones(4, 3),), ({0: "batch"},)
    trivet.jit.trace(net, example).save("net.mindir", _extra_files={"labels": b"\xff"})
    trivet.onnx.export(net, example, "net.onnx", dynamic_shapes=sizes)

    # As if it were too large for one file. ONNX would keep smaller weights inside.
    net.register_buffer("filler", trivet.ones(300))
    net.register_forward_pre_hook(lambda net, inputs: inputs[0] * net.filler.mean())
    program = trivet.onnx.export(net, example, dynamic_shapes=sizes)
    program.save("pair.onnx", external_data=True)
    trivet._C.save_mindir(trivet._C.load_model("pair.onnx"), "pair.mindir", most_weight_bytes=0)


class Layers(nn.Module):
    def __init__(self):
        super().__init__()
        self.image = nn.Sequential(
            nn.Conv2d(1, 2, 3, padding=1),
            nn.BatchNorm2d(2),
            nn.SiLU(),
            nn.MaxPool2d(2),
            nn.ConvTranspose2d(2, 2, 2),
            nn.Upsample(scale_factor=2),
            nn.AvgPool2d(3),
        )
        self.words, self.lstm = nn.Embedding(3, 4), nn.LSTM(4, 4, batch_first=True)
        self.encoder = nn.TransformerEncoderLayer(4, 2, 4, activation="gelu", batch_first=True)

    def forward(self, x):
        rows = trivet.cat([self.image(x).flatten(2), self.words((x[:, 0, 0] > 0).long())], 1)
        return self.encoder(self.lstm(rows)[0]).mean(1)[:, 1:].log_softmax(1)


def write_layers():
    net = Layers().eval()
    trivet.jit.trace(net, wave(3, 1, 4, 4)).save("layers.mindir")
    trivet.onnx.export(net, (wave(3, 1, 4, 4),), "layers.onnx", dynamic_shapes=({0: "batch"},))
    with tempfile.NamedTemporaryFile(suffix=".npy") as images:
        np.save(images.name, wave(2, 1, 4, 4).numpy())
        subprocess.run([INFER, "layers.onnx", images.name, "-o", "scores.npy"], check=True)


# The state of training


def new_job(name):
    """Trains with the optimizer or the scheduler of this name."""
    model = nn.Linear(2, 2, bias=False)
    kind = "SGD" if name in SCHEDULERS else name
    options = {"SGD": {"momentum": 0.9}, "LBFGS": {"max_iter": 1}}.get(kind, {})
    optimizer = getattr(optim, kind)(model.parameters(), lr=0.1, **options)
    job = {"model": model, "optimizer": optimizer}
    if name in SCHEDULERS:
        job["scheduler"] = SCHEDULERS[name](optimizer)
    if name == "SGD":
        job["scaler"] = trivet.GradScaler("cpu", 4.0, growth_interval=2)
    return job


def train(job, generator):
    """Takes three steps, and tells where they led."""
    model, optimizer, scheduler = job["model"], job["optimizer"], job.get("scheduler")
    scaler = job.get("scaler", trivet.GradScaler(enabled=False))

    def loss():
        optimizer.zero_grad()
        value = (model(inputs) - 1).square().mean()
        scaler.scale(value).backward()
        return value

    for inputs in trivet.randn(3, 4, 2, generator=generator):  # noqa: B007
        value = loss()
        scaler.step(optimizer, *[loss] * isinstance(optimizer, optim.LBFGS))
        scaler.update()
        if scheduler:
            scheduler.step(*[value.item()] * isinstance(scheduler, lr_scheduler.ReduceLROnPlateau))
    return [*model.weight.flatten().tolist(), optimizer.param_groups[0]["lr"], scaler.get_scale()]


def write_training():
    generator = trivet.Generator().manual_seed(1)
    jobs = {name: new_job(name) for name in [*OPTIMIZERS.split(), *SCHEDULERS]}
    for job in jobs.values():
        train(job, generator)
    states = {name: {key: x.state_dict() for key, x in job.items()} for name, job in jobs.items()}
    saved = pickle.loads(pickle.dumps({"jobs": states, "generator": generator.get_state()}))
    saved["outcomes"] = {name: train(job, generator) for name, job in jobs.items()}
    trivet.save(saved, "training.pt")


def use(objects):
    """What each of the whole objects computes."""
    with trivet.no_grad():
        results = [layer(wave(2, 2, 4)) for layer in objects["layers"]]
        results += [objects["cell"](ms.Tensor(wave(2, 1, 2, 2).numpy()))]
        results += [objects["distribution"].log_prob(wave(2) / 2), *objects["loader"]]
    sums = [trivet.Tensor.sum((x[0] if isinstance(x, (tuple, list)) else x).exp()) for x in results]
    return [*map(float, sums), *train(objects["job"], objects["generator"])]


def write_objects():
    layers = nn.ModuleList(
        [
            nn.Sequential(nn.Conv1d(2, 2, 3), nn.BatchNorm1d(2), nn.PReLU(), nn.MaxPool1d(2)),
            nn.Sequential(
                nn.GroupNorm(1, 2), nn.Dropout(), nn.Upsample(6), nn.Flatten(), nn.GELU()
            ),
            nn.utils.weight_norm(nn.Linear(4, 1)),
            nn.utils.spectral_norm(nn.Linear(4, 2)),
            nn.LSTM(4, 1),
            nn.TransformerEncoderLayer(4, 2, 2),
        ]
    )
    cells = (
        ms.nn.Conv2d(1, 2, 1),
        ms.nn.BatchNorm2d(2),
        ms.nn.ReLU(),
        ms.nn.Flatten(),
        ms.nn.Dense(8, 1),
    )
    squashed = trivet.distributions.Normal(0.5, 1.0), trivet.distributions.TanhTransform()
    job, generator = (
        new_job("OneCycleLR") | {"scaler": trivet.GradScaler("cpu", 4.0)},
        trivet.Generator(),
    )
    train(job, generator)
    objects = {
        "layers": layers.eval(),
        "cell": ms.nn.SequentialCell(*cells),
        "distribution": trivet.distributions.TransformedDistribution(*squashed),
        "loader": trivet.utils.data.DataLoader(trivet.utils.data.TensorDataset(wave(3)), 2),
        "job": job,
        "generator": generator,
    }
    objects["outcome"] = use(pickle.loads(pickle.dumps(objects)))
    trivet.save(objects, "objects.pt")
    Path("objects.pickle").write_bytes(pickle.dumps(objects))


def new_cells():
    """A step with each of MindSpore's optimizers, in one cell."""
    steps = []
    for name in CELL_OPTIMIZERS.split():
        net = ms.nn.Dense(2, 1)
        net.update_parameters_name(f"{name}.")
        options = {"momentum": 0.9} if name in ("Momentum", "SGD") else {}
        rates = [0.1 / step for step in range(1, 9)]
        optimizer = getattr(ms.nn, name)(net.trainable_params(), learning_rate=rates, **options)
        steps.append(ms.nn.TrainOneStepCell(ms.nn.WithLossCell(net, ms.nn.MSELoss()), optimizer))
    return dict(zip(CELL_OPTIMIZERS.split(), steps, strict=True))


def train_cell(step):
    batch = ms.Tensor(wave(4, 2).numpy()), ms.ops.ones((4, 1))
    return ms.ops.stack([step(*batch) for _ in range(3)])


def write_cells():
    os.mkdir("cells")
    for name, step in new_cells().items():
        train_cell(step)
        state = {key: value.copy() for key, value in step.parameters_dict().items()}
        ms.save_checkpoint(state, f"cells/{name}.ckpt", append_dict={"losses": train_cell(step)})


# What the commands and the example write


def run_example(folder, *launch):
    records = (np.arange(4 * 3073) ** 2 % 251).astype(np.uint8).reshape(4, -1)
    records[:, 0] %= 10
    for name in ("data_batch_1.bin", "test_batch.bin"):
        records.tofile(Path(folder, name))
    example = launcher.ROOT / "examples/train_resnet50.py"
    return launcher.output_of(*launch, example, *EXAMPLE_FLAGS.split(), cwd=folder)


def write_example():
    with tempfile.TemporaryDirectory() as folder:
        run_example(folder)
        checkpoint = Path(folder, "runs/resnet50.ckpt").read_bytes()
    Path("resnet50.ckpt.xz").write_bytes(lzma.compress(checkpoint))


def write_report():
    """Without what would tell of the machine's folders and its user's settings."""
    report = json.loads(launcher.command("doctor", "--json").stdout)
    facts = report["facts"]
    facts["software"] |= {"trivet_folder": "/opt/trivet", "python_program": "/usr/bin/python"}
    facts["software"]["system"] = "Linux"
    facts["environment"] = {"LANG": "C"}
    Path("doctor.json").write_text(json.dumps(report, indent=2) + "\n")


def main():
    folder = STORED / trivet.version.trivet
    folder.mkdir(exist_ok=True)
    writers = [value for name, value in globals().items() if name.startswith("write_")]
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for write in writers:
            trivet.manual_seed(0)
            write()
        for name in set(os.listdir()) - set(os.listdir(folder)):
            shutil.move(name, folder)


if __name__ == "__main__":
    main()
