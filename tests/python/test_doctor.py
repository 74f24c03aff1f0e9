"""`trivet doctor`: the facts, the comparison of two environments, and the self-test."""

import json
import os
import re
import resource
import signal
import time

import faulty_library
import launcher
import limited_device
import pytest

import trivet
from trivet._doctor import facts, report, text
from trivet._doctor.secrets import without_secrets
from trivet._doctor.worker import Worker, WorkerLost


def doctor(*words, status=0, **options):
    run = launcher.command("doctor", *words, **options)
    assert run.returncode == status, run.stdout + run.stderr
    return run


def saved(facts):
    return report.to_json(facts=facts)


def test_the_facts_are_those_of_the_process(tmp_path):
    (tmp_path / f"{os.uname().machine}-linux").mkdir()
    (tmp_path / f"{os.uname().machine}-linux/ascend_toolkit_install.info").write_text("version=7.0")
    variables = {"OMP_NUM_THREADS": "3", "ASCEND_HOME_PATH": str(tmp_path), "UNRELATED": "1"}
    run = doctor(
        "--json",
        env=variables,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (200, 200)),
    )
    found = json.loads(run.stdout)["facts"]
    assert found["processor"]["threads"] == 3
    assert found["processor"]["instruction_set"] == trivet._C.instruction_set()
    assert found["process"]["open_files"] == 200
    shared = os.statvfs("/dev/shm")
    assert found["memory"]["shared_memory_bytes"] == shared.f_blocks * shared.f_frsize
    assert "CANN 7.0 is too old" in found["devices"]["npu"]["reason"]
    assert found["devices"]["npu"]["versions"]["CANN"] == "7.0"
    assert found["environment"]["OMP_NUM_THREADS"] == "3"
    assert "UNRELATED" not in found["environment"]


def test_a_driver_that_crashes_is_a_finding(tmp_path):
    variables = {"TRIVET_XPU_LIBRARY": str(faulty_library.build(tmp_path))}
    run = doctor("--simulate", "Ascend910A", env=variables, cwd=tmp_path)
    assert re.search(r"xpu +unavailable: while its driver was starting.*SIGSEGV", run.stdout)
    assert "write_through_null" in run.stderr
    assert re.search(r"npu:0 +Ascend910\w* \(simulated\), \S+GiB free of", run.stdout)


def test_a_worker_is_replaced_after_a_hang_or_a_death():
    with Worker(0.2) as worker, pytest.raises(WorkerLost, match=r"no answer in 0\.2 s"):
        worker.call(time.sleep, 600)
    with Worker(600) as worker:
        os.kill(first := worker.call(os.getpid), signal.SIGKILL)
        with pytest.raises(WorkerLost, match="killed by SIGKILL"):
            worker.call(os.getpid)
        assert worker.call(os.getpid) != first


@pytest.mark.parametrize(
    ("membership", "files", "limit"),
    [
        ("0::/a/b", {"a/memory.max": "100", "a/b/memory.max": "max"}, 100),
        ("0::/outside", {"memory.max": "200"}, 200),
        ("3:cpu:/\n4:memory:/a", {"memory/a/memory.limit_in_bytes": "300"}, 300),
        ("4:memory:/", {"memory/memory.limit_in_bytes": "9223372036854771712"}, None),
    ],
)
def test_cgroup_limits(tmp_path, membership, files, limit):
    for name, content in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content + "\n")
    names = ("memory.limit_in_bytes", "memory.max")
    assert facts.cgroup_limit("memory", names, tmp_path / "membership", tmp_path) == limit


def test_against_shows_what_differs_and_no_secret(tmp_path):
    shell = {"LD_LIBRARY_PATH": "/opt/cann/lib64:/opt/a", "HF_TOKEN": "hunter2", "MS_MODE": "1"}
    batch = {"LD_LIBRARY_PATH": "/opt/a", "TORCH_URL": "db://me:hunter3@db/x", "MS_MODE": "1"}
    (tmp_path / "shell.json").write_text(there := doctor("--json", env=shell).stdout)
    shown = doctor("--against", tmp_path / "shell.json", env=batch).stdout
    assert "  LD_LIBRARY_PATH\n    only saved  /opt/cann/lib64\n" in shown
    assert "  TORCH_URL\n    saved       (absent)\n    here        db://<secret>@db/x\n" in shown
    assert "hunter" not in there + shown and "MS_MODE" not in shown and "software" not in shown

    listed = json.loads(doctor("--json", "--against", tmp_path / "shell.json", env=batch).stdout)
    url = {"fact": ["environment", "TORCH_URL"], "here": "db://<secret>@db/x"}
    assert url in listed["differences"]


@pytest.mark.parametrize(
    ("name", "value", "shown"),
    [
        ("HF_TOKEN", "abc", "<secret>"),
        ("MS_OBS_SK", "abc", "<secret>"),
        ("https_proxy", "http://me:a/b@c@proxy:80", "http://<secret>@proxy:80"),
        ("https_proxy", "me:abc@proxy:80", "<secret>@proxy:80"),
        ("HF_ENDPOINT", "https://hub/x?sig=abc", "https://hub/x?<secret>"),
        ("TORCH_OPTIONS", "a=1,password=abc,b=2", "a=1,password=<secret>,b=2"),
        ("TORCH_OPTIONS", '{"api_key": "a b"}', '{"api_key": <secret>}'),
        ("TORCH_OPTIONS", "-v --token abc --fast", "-v --token <secret> --fast"),
        ("HF_EXTRA", "hf_abcdefghijklmnop", "<secret>"),
        ("HF_EXTRA", "q7Lm2Xv9Rk4Tz8Wn3Bc6Yd1", "<secret>"),
        ("HF_TOKENIZERS_CACHE", "/data", "/data"),
        ("PATH", "/nix/store/q7lm2xv9rk4tz8wn3bc6yd1-python/bin:/opt/keys:/bin", None),
        ("CUDA_VISIBLE_DEVICES", "GPU-8932f937-d72c-4106-c12f-20bd9faed9f6", None),
        ("PYTORCH_NPU_ALLOC_CONF", "max_split_size_mb:32,expandable_segments:True", None),
    ],
)
def test_secrets_are_left_out(name, value, shown):
    assert without_secrets(name, value) == (shown or value)
    assert without_secrets(name, shown or value) == (shown or value)


def test_what_is_free_differs_only_by_much():
    def differences(there, here):
        return report.differences(*({"memory": {"free_bytes": x}} for x in (there, here)))

    assert text.describe_differences(differences(1000, 1900)) == "Nothing differs."
    assert "saved       1000 B" in text.describe_differences(differences(1000, 2100))


def test_a_saved_report_neither_leaks_nor_steers_the_terminal():
    there = {"environment": {"HF_TOKEN": "hunter2", "LANG": "\x1b[2J"}}
    shown = text.describe_differences(report.differences(there, {"environment": {}}))
    assert "hunter2" not in shown and r"'\x1b[2J'" in shown


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_report_is_read_as_shells_and_editors_save_it(tmp_path, encoding):
    there = {"environment": {"HOME": "/home/李"}}
    content = json.dumps(json.loads(saved(there)), ensure_ascii=False, indent="\t")
    (tmp_path / "saved").write_text(content, encoding, newline="\r\n")
    assert report.load(tmp_path / "saved") == there


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "it is empty"),
        (saved({"a": {"b": 1}})[:-9], "not JSON at line"),
        ("software:\n  trivet  0.1.0", "not JSON at line 1"),
        ("[" * 100_000, "not JSON"),
        ("[]", 'lacks "format"'),
        ('{"format": "trivet-doctor", "version": 2}', "has version 2"),
        (report.to_json(differences=[]), 'no "facts"'),
        (saved({"memory": {"total_bytes": "1 GB"}}), "'memory.total_bytes' is not a number"),
        (saved({"environment": {"PATH": 1}}), "'environment.PATH' is not a string"),
        ('{"format": 1, "format": 2}', "names 'format' twice"),
    ],
    ids=lambda value: value[:20],
)
def test_a_damaged_report_is_refused(tmp_path, content, cause):
    (tmp_path / "saved").write_text(content)
    with pytest.raises(ValueError, match=f"cannot read the report .*{cause}.*doctor --json"):
        report.load(tmp_path / "saved")


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        ("--against missing.json", 1, "missing.json: No such file"),
        ("--selftest abacus", 2, "unknown device 'abacus'"),
        ("--selftest --only nonesuch", 1, "no case contains 'nonesuch'"),
        ("--selftest xpu --only scan.py", 1, "no back end"),
    ],
)
def test_mistakes_get_one_line(words, status, cause):
    errors = doctor(*words.split(), status=status).stderr
    assert cause in errors and "Traceback" not in errors


def test_the_selftest_needs_neither_pytest_nor_pytorch(tmp_path):
    for name in ("pytest", "torch", "hypothesis"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('imported')")
    words = ["--simulate", "Ascend910A", "--selftest", "--only", "softmax.py", "--json"]
    run = doctor(*words, env={"PYTHONPATH": str(tmp_path)})
    result = json.loads(run.stdout)["selftest"]
    assert (result["device"], result["is_float16"], result["saturates"]) == ("npu", True, True)
    assert result["passed"] > 10 and result["failures"] == []


def test_the_selftest_finds_a_wrong_kernel():
    variables = limited_device.environment(wrong={"Tanh": "Sin"})
    run = doctor("--selftest", "xpu", "--only", "tanh", env=variables, status=1)
    assert re.search(r"FAILED \w+\.py:\d+ .*tanh.*\n  eager mode.* elements are off", run.stdout)
    assert re.search(r"[1-9]\d* passed.*, [1-9]\d* failed", run.stdout)
