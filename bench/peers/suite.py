"""Who runs which workload, and the targets that Trivet is held to."""

from dataclasses import dataclass

# workload:job -> the least speed-up over PyTorch, in eager and in graph mode
TARGETS = {
    "resnet50-224:train": (1.5, 1.9),
    "resnet50-224:infer": (1.4, 1.2),
    "resnet50-32:train": (1.7, 2.2),
    "resnet50-32:infer": (1.5, 1.4),
    "decoder:train": (1.3, 1.5),
    "decoder:infer": (1.4, 1.7),
    "landmarks:train": (3.0, 3.0),
    "landmarks:infer": (2.5, 2.5),
    "mlp:train": (3.5, 3.5),
    "mlp:infer": (2.0, 1.8),
}
# The most that Trivet's peak may be of eager PyTorch's.
MEMORY_TARGETS = {"resnet50-224:train": 0.7}
AT_BATCH_1 = [f"{name}:1" for name in TARGETS if name.endswith("infer")]
OTHERS = [
    f"{workload}:{job}"
    for workload in ("mobilenet-v2", "unet", "lstm", "vit")
    for job in ("train", "infer")
]
NAMES = [*TARGETS, *AT_BATCH_1, *OTHERS, "generate:infer"]
TOO_SLOW_FOR_MINDSPORE = "resnet50-224:train"  # its two steps to warm up take over eight minutes
IMAGE_MODELS = {"resnet50-224", "resnet50-32", "mobilenet-v2", "unet", "vit"}

TITLES = {
    "eager": "Trivet, eager",
    "graph": "Trivet, graph",
    "torch": "PyTorch",
    "channels-last": "PyTorch, channels-last",
    "tuned": "PyTorch, tuned allocator",
    "tuned-channels-last": "PyTorch, tuned allocator",
    "compile": "torch.compile",
    "onnxruntime": "ONNX Runtime",
    "openvino": "OpenVINO",
    "mindspore": "MindSpore",
}
OWN = ("eager", "graph")
TORCH_EAGER = ("torch", "channels-last")
TUNED = ("tuned", "tuned-channels-last")
RUNTIMES = ("onnxruntime", "openvino")
OTHER_FRAMEWORKS = (*RUNTIMES, "mindspore")
PEERS = tuple(name for name in TITLES if name not in OWN)


def contenders_of(name: str) -> list[str]:
    workload, job, *_ = name.split(":")
    layouts = 2 if workload in IMAGE_MODELS else 1
    contenders = [*OWN, *TORCH_EAGER[:layouts]]
    if name in TARGETS:
        contenders += [*TUNED[:layouts], "compile"]
    if (name in TARGETS or name in AT_BATCH_1) and name != TOO_SLOW_FOR_MINDSPORE:
        contenders += ["mindspore"] if job == "train" else RUNTIMES
    return contenders


@dataclass(frozen=True)
class Result:
    step_ms: float
    first_step_s: float
    peak_mb: int
    values: list[float]


@dataclass(frozen=True)
class Row:
    """One workload's results, all from one run."""

    name: str
    setup: str  # the hardware, the versions and the length of the run
    results: dict[str, Result]

    def fastest(self, contenders: tuple[str, ...]) -> str | None:
        ran = [name for name in contenders if name in self.results]
        return min(ran, key=lambda name: self.results[name].step_ms, default=None)

    def speed_up(self, contender: str, peers: tuple[str, ...]) -> float | None:
        """Over the fastest of `peers`, if one ran."""
        peer = self.fastest(peers)
        return self.results[peer].step_ms / self.results[contender].step_ms if peer else None


@dataclass(frozen=True)
class Comparison:
    title: str
    speed_up: float | None
    target: float

    @property
    def is_missed(self) -> bool:
        return self.speed_up is not None and self.speed_up < self.target


def comparisons(row: Row) -> list[Comparison]:
    eager_target, graph_target = TARGETS.get(row.name, (1, 1))
    slower_mode = max(OWN, key=lambda mode: row.results[mode].step_ms)
    return [
        Comparison("Eager over eager PyTorch", row.speed_up("eager", TORCH_EAGER), eager_target),
        Comparison(
            "Graph over eager or compiled PyTorch",
            row.speed_up("graph", (*TORCH_EAGER, "compile")),
            graph_target,
        ),
        Comparison("The slower mode over the tuned allocator", row.speed_up(slower_mode, TUNED), 1),
        Comparison("Graph over other frameworks", row.speed_up("graph", OTHER_FRAMEWORKS), 1),
    ]


def memory_share(row: Row) -> float:
    """Trivet's higher peak over eager PyTorch's lower one."""
    peer = min(row.results[name].peak_mb for name in TORCH_EAGER if name in row.results)
    return max(row.results[mode].peak_mb for mode in OWN) / peer


def misses(row: Row) -> list[str]:
    found = [
        f"{row.name}: {each.title} is {each.speed_up:.2f}x, against a target of {each.target:g}x"
        for each in comparisons(row)
        if each.is_missed
    ]
    if (most := MEMORY_TARGETS.get(row.name)) and (share := memory_share(row)) > most:
        found.append(f"{row.name}: {share:.0%} of PyTorch's memory, against a target of {most:.0%}")
    return found
