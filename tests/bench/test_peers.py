"""The benchmark's bookkeeping. Nothing here is timed."""

import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

sys.path.append(str(Path(__file__).parents[2] / "bench"))

from peers import suite, workers
from peers.report import BEGIN, END, Report


def row(name, setup="A machine.", peaks=None, **times):
    results = {
        contender: suite.Result(time, 0, (peaks or {}).get(contender, 100), [1, 1])
        for contender, time in times.items()
    }
    return suite.Row(name, setup, results)


def test_each_mode_is_held_against_the_fastest_of_its_peers():
    times = {"torch": 30, "channels-last": 20, "compile": 12, "tuned": 15, "openvino": 6}
    measured = row("resnet50-224:infer", eager=10, graph=8, onnxruntime=9, **times)
    assert [each.speed_up for each in suite.comparisons(measured)] == [2, 1.5, 1.5, 0.75]
    (miss,) = suite.misses(measured)
    assert "other frameworks is 0.75x" in miss


def test_memory_has_a_target():
    peaks = {"eager": 60, "graph": 80}
    (miss,) = suite.misses(row("resnet50-224:train", peaks=peaks, eager=1, graph=1, torch=2))
    assert "80% of PyTorch's memory" in miss


def test_a_run_replaces_only_its_own_rows(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(f"Before.\n{BEGIN}\nStale.\n{END}\nAfter.\n")
    first = [
        row(name, eager=1, graph=2, torch=4) for name in ("mlp:infer", "lstm:infer", "vit:infer")
    ]
    for rows in (first, [row("mlp:infer", "Another.", eager=1, graph=1, torch=5)]):
        report = Report(page)
        report.rows |= {each.name: each for each in rows}
        report.write()
    text = page.read_text()
    assert text.startswith("Before.\n") and text.endswith("\nAfter.\n") and "Stale" not in text
    assert "| mlp:infer | 5.00x (2) | 5.00x (1.8) |" in text
    assert "| lstm:infer | 4.00x | 2.00x |" in text
    assert "For mlp:infer instead: Another." in text
    assert "lstm:infer" in "".join(ElementTree.parse(tmp_path / "page.svg").getroot().itertext())


def serving(step):
    program = f"from peers.serving import serve; import os; serve(lambda: {step})"
    return workers.Command([sys.executable, "-c", program], {"VALUE": "7"})


def test_contenders_take_turns_in_processes_of_their_own():
    commands = {"a": serving("3"), "b": serving("int(os.environ['VALUE'])")}
    results = workers.turn_about(commands, rounds=2, seconds=0)
    assert {name: result.values for name, result in results.items()} == {"a": [3, 3], "b": [7, 7]}


def test_a_contender_that_fails_says_why():
    with pytest.raises(workers.WorkerError, match="ZeroDivisionError"):
        workers.turn_about({"a": serving("3"), "b": serving("1 / 0")}, rounds=1, seconds=0)
