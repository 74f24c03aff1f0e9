import inspect
import re

import numpy as np
import pytest

import trivet
from trivet import explain

INDEX = trivet.tensor([0, 1])
SHARED = trivet.from_numpy(np.ones(2, np.float32))
EARLY_FLUSHES = [
    (lambda y: y[0].item(), "the program needs a tensor's data"),
    (lambda y: y.tolist(), "the program needs a tensor's data"),
    (lambda y: y.numpy(), "the program needs a tensor's data"),
    (lambda y: bool(y[0]), "the program needs a tensor's data"),
    (lambda y: repr(y), "the program needs a tensor's data"),
    (lambda y: y.argwhere(), "an op needs a tensor's data on the host (argwhere)"),
    (lambda y: trivet.linalg.inv(y.diag()), "on the host (linalg.solve)"),
    (lambda y: y.index_select(0, INDEX), "checked at once (index_select)"),
    (lambda y: INDEX // (INDEX + 1), "checked at once"),
    (lambda y: y + SHARED, "memory that NumPy or a process shares (add)"),
    (lambda y: trivet.compiler.disable(len)(y), "eager code runs"),
    (lambda y: trivet.rand(100_000), "much memory is taken at once (rand)"),
    (lambda y: [y.neg_() for _ in range(5000)], "limit in number or work (neg_)"),
]


@pytest.mark.parametrize(("use", "reason"), EARLY_FLUSHES)
def test_an_early_flush_has_a_reason_and_a_line(use, reason):
    flush = explain(lambda x: use(x + 1))(trivet.ones(2)).early_flushes[0]
    assert (flush.filename, flush.line) == (__file__, use.__code__.co_firstlineno)
    assert reason in str(flush)


@pytest.mark.parametrize(("use", "reason"), EARLY_FLUSHES)
def test_fullgraph_forbids_only_the_programs_reads(use, reason):
    strict = trivet.compile(lambda x: use(x + 1), fullgraph=True)
    if "the program" in reason:
        with pytest.raises(RuntimeError, match="fullgraph=True allows no early flush"):
            strict(trivet.ones(2))
    else:
        strict(trivet.ones(2))
    assert trivet.compile(lambda x: (x + 1).tolist())(trivet.ones(1)) == [2]


def test_fullgraph_takes_a_training_step_whose_library_code_reads_tensors():
    nn = trivet.nn
    model = nn.Sequential(nn.Embedding(5, 3), nn.BatchNorm1d(3, momentum=None), nn.Dropout())
    optimizer = trivet.optim.AdamW(model.parameters(), lr=trivet.tensor(0.1))
    scaler = trivet.amp.GradScaler("cpu")

    @trivet.compile(fullgraph=True)
    def step(tokens):
        scores = model(tokens + 1)
        loss = nn.functional.ctc_loss(scores[:, None], tokens[None, 1:], tokens[2] + 1, tokens[2])
        scaler.scale(loss + scores.det()).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        scaler.step(optimizer)
        scaler.update()

    causes = {flush.op for flush in explain(step)(trivet.arange(3)).early_flushes}
    assert causes >= {"batch_norm", "ctc_loss", "linalg.det", "clip_grad_norm_", "GradScaler.step"}


def test_fullgraph_reaches_nested_regions_but_not_disabled_ones():
    def read(x):
        return (x + 1).item()

    with pytest.raises(RuntimeError, match="fullgraph"):
        trivet.compile(trivet.compile(read), fullgraph=True)(trivet.ones(()))
    assert trivet.compile(trivet.compiler.disable(read), fullgraph=True)(trivet.ones(())) == 2


def test_fullgraph_may_read_its_arguments_inside_another_region():
    strict = trivet.compile(lambda x: x.item(), fullgraph=True)
    assert trivet.compile(lambda x: strict(x + 1))(trivet.ones(())) == 2


def test_long_work_is_flushed_in_parts():
    def products():
        x = trivet.ones(1, 1).expand(3000, 3000)
        for _ in range(20):
            x @ x  # unused, and so never run

    report = explain(products)()
    assert max(flush.recorded_calls for flush in report.flushes) <= 4


def test_summary():
    def f(x):
        y = (x * 2 + 1).sum()
        return x - 1 if y > 0 else x

    report = explain(f)(trivet.ones(10))
    line = inspect.getsourcelines(f)[1] + 2
    assert str(report).splitlines() == [
        "calls: 5 recorded, 3 after fusion",
        "planned memory: 40 bytes",
        "early flushes: 1",
        f"  {__file__}:{line}: the program needs a tensor's data",
    ]


def test_calls_of_an_enclosing_region_are_left_out():
    report = trivet.compile(lambda x: explain(trivet.neg)(x + 1))(trivet.ones(1))
    assert (report.recorded_calls, report.result.item()) == (1, -2)


def test_an_exception_passes_through():
    with pytest.raises(ZeroDivisionError):
        explain(lambda x: (x + 1, 1 / 0))(trivet.ones(1))


def layer(x, w):
    return (x @ w).tanh().exp().softmax(1)


def test_text_dump():
    lines = explain(layer)(trivet.ones(2, 3), trivet.ones(3, 4)).text().splitlines()
    assert lines[0].startswith("matmul + map (matmul, tanh, exp): s0 s1 ")
    assert re.findall(r"%\d+ = (\w+)", "".join(lines)) == ["Load", "Tanh", "Exp"]
    assert lines[-2] == "softmax (softmax): s4 -> s5"
    assert lines[-1].startswith(f"flush at {__file__}:")


def test_graphviz_dump():
    dot = explain(layer)(trivet.ones(2, 3), trivet.ones(3, 4)).graphviz()
    assert dot.startswith("digraph plan {") and dot.endswith("}\n")
    edges = re.findall(r"(\w+) -> (\w+)", dot)
    assert edges == [("s0", "step0"), ("s1", "step0"), ("step0", "step1")]
    assert 'step0 -> step1 [label="s4: 32 B"]' in dot
