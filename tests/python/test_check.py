"""`trivet check`, on programs with planted faults. A comment such as `# root` names a line."""

import json
import math
import re
import signal
import textwrap
from html.parser import HTMLParser

import launcher
import limited_device
import pytest

HEADER = "import os, sys, torch\nimport torch.nn.functional as F\ntorch.manual_seed(0)\n"
CPU = ["--device", "cpu"]
LIMITED = ["--device", "xpu"]
A910 = ["--simulate", "Ascend910A"]
B910 = ["--simulate", "Ascend910B4"]
GRAPH = ["--mode", "graph"]
EVERYWHERE = pytest.mark.parametrize(
    "options", [CPU, CPU + GRAPH, A910, A910 + GRAPH], ids=lambda options: " ".join(options[1::2])
)


class Outcome:
    def __init__(self, run, report):
        self.status, self.text, self.errors = run.returncode, run.stdout, run.stderr
        self.report = report
        self.findings = [
            each | {"name": line["source"].partition("# ")[2]}
            for line in report["lines"]
            for each in line["findings"]
        ]

    def named(self, *verdicts):
        chosen = (each for each in self.findings if each["verdict"] in verdicts)
        return {(each["name"], each["phase"], each["kind"]) for each in chosen}

    def at(self, name, kind):
        return next(x for x in self.findings if (x["name"], x["kind"]) == (name, kind))


@pytest.fixture
def check(tmp_path):
    def run_check(source, *options, name="program.py", header=HEADER, **settings):
        (tmp_path / name).write_text(header + textwrap.dedent(source))
        environment = limited_device.environment(**settings) | {"OMP_NUM_THREADS": "1"}
        words = ["check", *options, "--json", "report.json", name]
        run = launcher.command(*words, cwd=tmp_path, env=environment)
        return Outcome(run, json.loads((tmp_path / "report.json").read_text()))

    return run_check


TRAINING = """
    first, second = torch.nn.Linear(40, 30).cuda(), torch.nn.Linear(30, 5).cuda()
    optimizer = torch.optim.Adam([*first.parameters(), *second.parameters()])
    for step in range(1000):
        optimizer.zero_grad()
        x = first(torch.randn(16, 40).cuda())  # first
        x = x * 2
        x = torch.tanh(x)  # tanh
        x = x + 1
        second(x).square().mean().backward()  # second
        optimizer.step()
        print("step", step)
"""


@pytest.mark.parametrize("mode", [[], GRAPH], ids=["eager", "graph"])
def test_a_wrong_opcode_is_found_at_its_line_even_inside_a_fused_call(check, mode):
    outcome = check(TRAINING, *LIMITED, *mode, wrong={"Tanh": "Sin"})
    assert outcome.named("failure", "warning") == {("tanh", "forward", "divergence")}
    assert outcome.status == 1
    assert re.search(r"First divergence: program.py:11, tanh, in step 1", outcome.text)
    assert ("fused call" in outcome.text) == bool(mode)


def test_a_product_that_is_slightly_wrong_diverges_in_both_passes(check):
    outcome = check(TRAINING, *LIMITED, wrong={"matmul": 1.0002})
    lines, phases = ("first", "second"), ("forward", "backward")
    assert outcome.named("failure") == {(x, y, "divergence") for x in lines for y in phases}
    assert outcome.at("first", "divergence")["error"] == pytest.approx(2e-4, rel=0.01)
    assert outcome.report["first"]["divergence"]["line"] == 9


def test_what_rounding_excuses_in_one_call_is_not_excused_in_the_next_of_its_line(check):
    outcome = check(
        """
        for large in 1e4, 0.0:
            x = torch.tensor([[large + 1, large]])
            x.cuda() @ torch.tensor([[1.0], [-1.0]]).cuda()  # product
        """,
        *LIMITED,
        wrong={"matmul": 1.0002},
    )
    assert outcome.at("product", "divergence")["count"] == 1


def test_a_wrong_result_of_a_rewrite_is_found(check):
    source = "torch.randn(50).cuda().exp()\ntorch.randn(50).cuda().cos()  # cos"
    opcodes = {"float32": limited_device.FEWEST_FLOAT_OPCODES}
    outcome = check(source, *LIMITED, opcodes=opcodes, wrong={"Sin": "Exp"})
    assert outcome.named("failure") == {("cos", "forward", "divergence")}


def test_a_nan_from_a_wrong_kernel_is_put_down_to_that_kernel(check):
    source = "x = torch.randn(50).cuda().abs()  # abs\nprint((x * 2).sum())"
    outcome = check(source, *LIMITED, wrong={"Abs": "Sqrt"})
    assert outcome.named("failure", "warning") == {("abs", "forward", "divergence")}
    assert outcome.at("abs", "divergence")["error"] is None


@EVERYWHERE
def test_a_float16_overflow_and_the_nan_that_follows(check, options):
    outcome = check(
        """
        x = torch.full((4, 8), 300.0).half().cuda()
        squares = x * x  # overflow
        shifted = squares + 1
        print(shifted / squares)  # quotient
        """,
        *options,
    )
    kind = "saturation" if "Ascend910A" in options else "infinity"
    assert outcome.named("warning") == {("overflow", "forward", kind)}
    assert outcome.named("failure") == {("quotient", "forward", "nan")}
    assert outcome.at("overflow", kind)["detail"] == "90000 does not fit in float16"
    assert outcome.at("quotient", "nan")["cause"]["line"] == 6
    assert outcome.status == 1


def test_an_overflow_that_ends_as_a_clean_zero_is_a_warning(check):
    outcome = check("x = torch.full((8,), 300.0).half()\nprint(x / x.square())  # square")
    assert outcome.named("warning") == {("square", "forward", "infinity")}
    assert outcome.status == 0


def test_a_factor_beyond_float16_fails_on_a_chip_that_multiplies_in_that(check):
    outcome = check("x = torch.randn(8, 8).cuda()\nprint((x * 1e6) @ x)  # product", *A910)
    assert outcome.named("failure") == {("product", "forward", "saturation")}


@EVERYWHERE
def test_a_nan_that_appears_only_in_backward_has_the_forward_line(check, options):
    outcome = check(
        """
        weight = torch.ones(6, device="cuda", requires_grad=True)
        optimizer = torch.optim.SGD([weight], lr=0.1)
        for step in range(3):
            squares = (weight - 1) ** 2  # power
            distance = squares.sum().sqrt()  # root
            (distance + weight.sum()).backward()
            optimizer.step()
        """,
        *options,
    )
    kind = "saturation" if "Ascend910A" in options else "infinity"
    assert outcome.named("failure") == {("power", "backward", "nan")}
    assert outcome.named("warning") == {("root", "backward", kind)}
    assert "the infinity is from backward of sqrt at program.py:9" in outcome.text
    assert outcome.status == 1


def test_each_source_of_nan_is_named_once(check):
    outcome = check(
        """
        class Poison(torch.autograd.Function):
            @staticmethod
            def forward(ctx, x):
                return x.clone()
            @staticmethod
            def backward(ctx, gradient):
                return torch.full_like(gradient, float("nan"))  # custom

        x = torch.tensor([1.0, -4.0], requires_grad=True)
        (Poison.apply(x * 2) * 3).sum().backward()
        y = x.detach().clone()
        y.sqrt_()  # in place
        print((y + 1).sum(), y.isnan().any())
        data = torch.tensor([1.0, float("nan")])
        print((data * 2).sum())  # data
        print(torch.full((2, 3), -torch.inf).softmax(1))  # masked row
        print(torch.zeros(0).mean())  # empty
        print(x.detach().log().argmax())  # hidden
        """
    )
    forward = ["in place", "data", "masked row", "empty", "hidden"]
    expected = {(name, "forward", "nan") for name in forward} | {("custom", "backward", "nan")}
    assert outcome.named("failure", "warning") == expected
    assert outcome.at("in place", "nan")["detail"] == "Sqrt(-4) is NaN"


SOUND = """
    nn = torch.nn
    images = nn.Sequential(
        nn.Conv2d(3, 16, 3), nn.BatchNorm2d(16), nn.ReLU(True), nn.Conv2d(16, 16, 3),
        nn.MaxPool2d(2), nn.Dropout(), nn.Flatten(), nn.Linear(256, 16),
    ).cuda()
    words, encoder = nn.Embedding(20, 16).cuda(), nn.TransformerEncoderLayer(16, 2, 32, 0.0).cuda()
    optimizer = torch.optim.AdamW([p for m in (images, words, encoder) for p in m.parameters()])
    mask = torch.triu(torch.full((6, 6), float("-inf")), 1).cuda()
    for step in range(10):
        optimizer.zero_grad()
        x = encoder(words(torch.randint(20, (6, 4)).cuda()), mask)
        scores = (x[:, 0] @ x[:, 1].T).masked_fill(mask < 0, -torch.inf)
        x = scores.softmax(1) @ x[:, 2] + scores.logsumexp(1, True)
        x = x[:4] + images(torch.randn(4, 3, 12, 12).cuda())
        (F.cross_entropy(x, torch.randint(16, (4,)).cuda()) * 1e-3).backward()
        nn.utils.clip_grad_norm_(images.parameters(), 1.0)
        optimizer.step()
"""


@pytest.mark.parametrize("mode", [[], GRAPH], ids=["eager", "graph"])
def test_a_sound_run_on_the_cpu_reports_nothing(check, mode):
    outcome = check(SOUND, *CPU, *mode)
    assert (outcome.report["lines"], outcome.report["harmless"]) == ([], [])
    assert outcome.text.splitlines()[1:] == ["trivet check: passed, with nothing to report"]
    assert (outcome.status, outcome.report["steps"], outcome.errors) == (0, 3, "")
    assert (outcome.report["repeated_calls"] > 0) == bool(mode)


@pytest.mark.parametrize(
    ("options", "profile"),
    [(A910, None), (A910 + GRAPH, None), (B910, None), (LIMITED, "plain"), (LIMITED, "secretive")],
    ids=["910A", "910A graph", "910B", "plain", "secretive"],
)
def test_rewrites_and_rounding_raise_no_alarm(check, options, profile):
    outcome = check(SOUND, *options, "--steps=1", **limited_device.PROFILES.get(profile, {}))
    kinds = {kind for _, _, kind in outcome.named("failure", "warning")} - {"host_fallback"}
    assert kinds == ({"precision"} if "Ascend910A" in options else set())
    assert outcome.status == 0
    assert any(each["error"] > 0 for each in outcome.report["trace"])


def test_what_the_program_discards_does_not_fail_it(check):
    outcome = check(
        """
        x = torch.randn(50)
        print(torch.where(x > 0, x.log(), 0).sum(), (x * 0 / 0).nan_to_num().sum())
        print((x + (x > 0).float().log()).softmax(0))
        print((x.half() - 100 + (x < 0) * torch.finfo(torch.half).min).half().softmax(0))
        table = torch.full((3,), torch.nan)
        table[0] = 1
        print(table, table.nansum(), torch.tensor([1, torch.nan]).nanmean())
        """
    )
    assert (outcome.status, outcome.report["lines"]) == (0, [])
    assert {each["verdict"] for each in outcome.report["harmless"]} == {"discarded"}
    assert "that the program discards: program.py:6" in outcome.text


def test_the_gradient_of_an_embedding_is_looked_at_once_and_not_for_every_token(check):
    outcome = check(
        """
        table = torch.zeros(3000, 4, dtype=torch.half, device="npu", requires_grad=True)
        rows = F.embedding(torch.zeros(700, dtype=torch.long).cuda(), table)  # lookup
        rows.backward(torch.full_like(rows, 100))
        """,
        *B910,
    )
    assert math.prod(outcome.at("lookup", "infinity")["call"]["sizes"]) == 3000 * 4


def test_a_nan_is_followed_from_one_device_to_another(check):
    outcome = check(
        """
        x = torch.randn(5, 9)
        print(x.log().cuda().nan_to_num().sum(), x.cuda().sqrt().T.cpu().nan_to_num().sum())
        y = x.cuda().log()  # on the card
        z = x.sqrt()  # on the host
        print(y.cpu().sum(), z.cuda().sum())
        """,
        *B910,
    )
    expected = {(name, "forward", "nan") for name in ("on the card", "on the host")}
    assert outcome.named("failure", "warning") == expected


def test_a_program_that_leaves_the_device_idle_is_not_said_to_pass(check):
    outcome = check("torch.ones(3).exp()", *A910)
    assert "trivet check: nothing was checked on npu" in outcome.text


SCALED = """
    model = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.Linear(8, 1)).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
    scaler = torch.amp.GradScaler("cuda", init_scale=2.0**22)
    for step in range(1000):
        optimizer.zero_grad()
        with torch.autocast("cuda", torch.float16):
            y = model(torch.randn(4, 8).cuda()).float()
        scaler.scale({loss}).backward()  # loss
        scaler.unscale_(optimizer)
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        scaler.step(optimizer)
        scaler.update()
"""


@EVERYWHERE
def test_an_overflow_that_a_loss_scaler_skips_is_no_failure(check, options):
    outcome = check(SCALED.format(loss="y.square().mean()"), *options)
    assert outcome.named("failure", "warning") == set()
    assert "skipped" in {each["verdict"] for each in outcome.report["harmless"]}
    assert (outcome.status, outcome.report["steps"]) == (0, 3)


def test_a_nan_that_no_scale_cures_ends_the_run(check):
    outcome = check(SCALED.format(loss="(y * 0).sqrt().mean()"), *CPU)
    assert outcome.named("failure") == {("loss", "backward", "nan")}
    assert "the loss scaler skips every step" in outcome.text
    assert outcome.status == 1


def test_only_a_test_that_finds_an_overflow_counts_as_a_skipped_step(check):
    outcome = check(
        """
        import mindspore as ms
        for part in range(64):
            ms.amp.all_finite([torch.ones(3)])
        x = torch.ones(3, dtype=torch.half, requires_grad=True)
        y = x * 300  # untested
        (y.float() * 300).sum().backward()
        """
    )
    assert (outcome.status, outcome.report["ending"]) == (0, "exit")
    assert outcome.named("warning") == {("untested", "backward", "infinity")}


def test_mindspore_steps_are_counted_and_its_scaler_is_known(check):
    outcome = check(
        """
        import mindspore as ms, numpy as np
        from mindspore import nn
        net = nn.WithLossCell(nn.Dense(8, 1).to_float(ms.float16), nn.MSELoss())
        optimizer = nn.Momentum(net.trainable_params(), 0.01, 0.9)
        scale = nn.DynamicLossScaleUpdateCell(2.0**22, 2, 1000)
        step = nn.TrainOneStepWithLossScaleCell(net, optimizer, scale)
        while True:
            step(ms.Tensor(np.ones((4, 8), "float32")), ms.Tensor(np.ones((4, 1), "float32")))
        """,
        "--steps",
        "2",
        header="",
    )
    assert (outcome.status, outcome.report["steps"], outcome.report["lines"]) == (0, 2, [])
    assert outcome.report["harmless"]


def test_limits_precision_and_memory_are_named_by_line(check):
    outcome = check(
        """
        x = torch.randn(128, 2, 40).cuda().requires_grad_()
        rows = torch.stack([x[i] for i in range(128)])  # stack
        y = torch.nn.Conv1d(2, 4, 9).cuda()(rows)  # convolution
        pieces = y.split(1)  # split
        sum(piece.sum() for piece in pieces).backward()
        x.double().sin()  # double
        torch.zeros(2**20, device="npu")  # peak
        torch.npu.reset_peak_memory_stats()
        """,
        *A910,
    )
    for name, phase in ("stack", "forward"), ("split", "backward"):
        rewrite = outcome.at(name, "rewrite")
        assert (rewrite["phase"], rewrite["limit"]) == (phase, "operand count")
        assert "at most 63, got 128" in rewrite["detail"]
    assert outcome.named("warning") == {
        ("convolution", "forward", "precision"),
        ("convolution", "backward", "precision"),
        ("double", "forward", "host_fallback"),
    }
    assert 1e-5 < outcome.at("convolution", "precision")["error"] < 4e-3
    assert "convolution multiplies in float16" in outcome.text
    (device,) = outcome.report["devices"]
    assert (device["name"], device["total_bytes"]) == ("Ascend910A", 32 * 2**30)
    assert 4 * 2**20 <= device["peak_bytes"] < 5 * 2**20
    assert device["peak_origin"]["line"] == 11
    assert (outcome.status, outcome.report["version"]) == (0, 1)


def test_steps_ends_the_program_after_whole_iterations(check):
    outcome = check(TRAINING, *CPU, "--steps", "2")
    assert re.findall(r"^step \d+", outcome.text, re.MULTILINE) == ["step 0", "step 1"]
    assert outcome.report["ending"] == "steps"


def test_a_step_that_calls_that_of_its_base_class_counts_once(check):
    outcome = check(
        """
        class Loud(torch.optim.SGD):
            def step(self):
                super().step()
                print("stepped")
        weights = [torch.ones(3, requires_grad=True)]
        torch.optim.SGD(weights, 0.1)
        optimizer = Loud(weights, 0.1)
        while True:
            optimizer.step()
        """
    )
    assert outcome.text.count("stepped") == outcome.report["steps"] == 3


def test_an_optimizer_that_the_program_drops_does_not_add_to_the_peak(check, tmp_path):
    outcome = check(
        """
        weight = torch.ones(2**18, device="npu", requires_grad=True)
        weight.sum().backward()
        for trial in range(8):
            torch.optim.SGD([weight], 0.1, momentum=0.9).step()
        print(torch.npu.max_memory_allocated())
        """,
        *B910,
    )
    unchecked = launcher.output_of(*B910, "program.py", cwd=tmp_path)
    assert outcome.report["devices"][0]["peak_bytes"] == int(unchecked)


def test_each_rank_is_checked(check):
    source = "torch.tensor(0.5 - int(os.environ['RANK'])).log()  # log"
    outcome = check(source, "--nproc", "2")
    assert (outcome.status, outcome.at("log", "nan")["count"]) == (1, 1)


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ("raise ValueError", 1),
        ("sys.exit(7)", 7),
        ("os._exit(0)", 1),
        ("torch.optim.SGD([x], 1).step(); os.kill(os.getpid(), 9)", 128 + signal.SIGKILL),
    ],
)
def test_however_the_program_ends_there_is_a_report(check, ending, status):
    outcome = check(f"x = torch.tensor(-1.0).log()  # log\nos.chdir('/')\n{ending}")
    assert outcome.named("failure") == {("log", "forward", "nan")}
    assert outcome.status == status


def test_threads_and_spawned_children_are_checked(check):
    outcome = check(
        """
        import multiprocessing, threading
        def in_child():
            torch.tensor(-1.0).log()  # child
        def in_thread():
            torch.tensor(-1.0).sqrt()  # thread
        if __name__ == "__main__":
            list(torch.utils.data.DataLoader(torch.ones(4), num_workers=1))
            child = multiprocessing.get_context("spawn").Process(target=in_child)
            for worker in child, threading.Thread(target=in_thread):
                worker.start()
                worker.join()
        """
    )
    assert outcome.named("failure") == {("child", "forward", "nan"), ("thread", "forward", "nan")}


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += data


def test_hostile_names_stay_text(check, tmp_path):
    name = "<img src=x onerror=alert(1)>\x1b[2J\udcff&amp;.py"
    comment = "</title></style></svg><script>alert(1)</script>"
    source = f"torch.randn(9).cuda().tanh()  # {comment}"
    outcome = check(source, *LIMITED, "--html", "page.html", name=name, wrong={"Tanh": "Sin"})
    page = Page((tmp_path / "page.html").read_text())
    assert not {"script", "img", "link"} & set(page.tags)
    assert not {"src", "href", "onerror"} & page.attributes
    assert page.tags.count("circle") == len(outcome.report["trace"]) > 0
    shown = r"<img src=x onerror=alert(1)>\x1b[2J\udcff&amp;.py:4"
    assert all(text in where for text in (shown, comment) for where in (page.text, outcome.text))
    assert outcome.report["lines"][0]["file"] == str(tmp_path / name)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--steps", "0", "a.py"], "--steps needs a positive whole number, got '0'"),
        (["--json"], "--json needs a value"),
        (["--html", "absent/page.html", "a.py"], "--html needs a file that can be written"),
        (["--json", "a.py", "a.py"], "--json would overwrite 'a.py'"),
    ],
)
def test_a_bad_command_line_is_refused_before_the_program_runs(words, message, tmp_path):
    run = launcher.command("check", *words, cwd=tmp_path)
    assert (run.returncode, run.stdout) == (2, "")
    assert message in run.stderr
