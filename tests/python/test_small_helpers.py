"""Names that scripts use in passing, where PyTorch is too slow to ask or has no answer on a CPU."""

import pytest

import trivet
from trivet.cuda import memory, nvtx
from trivet.utils.collect_env import get_pretty_env_info


def test_cond_runs_and_differentiates_one_branch():
    x = trivet.tensor([1.0, 2.0], requires_grad=True)
    trivet.cond(x.sum() < 0, trivet.exp, trivet.square, (x,)).sum().backward()
    assert x.grad.tolist() == [2, 4]
    assert trivet.cond(True, lambda: 1, lambda: 2) == 1


def test_while_loop_carries_its_values():
    start = trivet.tensor(0), trivet.tensor(1.5)
    count, x = trivet.while_loop(lambda n, x: n < 3, lambda n, x: (n + 1, x * 2), start)
    assert (count.item(), x.item()) == (3, 12)


def test_arithmetic_on_sizes():
    results = [trivet.sym_int(-2.5), trivet.sym_float(2), trivet.sym_max(3, 2.0)]
    results += [trivet.sym_min(3, 2), trivet.sym_sum([1, 2]), trivet.sym_ite(False, 1, 2)]
    assert repr(results) == "[-2, 2.0, 3.0, 2, 3, 2]"
    assert not isinstance(trivet.ones(2).size(0), trivet.SymInt)


def test_nvtx_ranges_reach_the_profiler():
    with trivet.profiler.profile() as profile, nvtx.range("step {}", 1):
        assert nvtx.range_push("inner") == 1
        nvtx.mark("here")
        assert nvtx.range_pop() == 1
    (mark,) = (event for event in profile.events() if event.name == "here")
    assert (mark.cpu_parent.name, mark.cpu_parent.cpu_parent.name) == ("inner", "step 1")
    assert nvtx.range_pop() == -1


def test_older_names_of_cudas_memory_functions():
    assert memory.memory_cached() == memory.max_memory_cached() == 0
    with pytest.raises(RuntimeError, match="'cuda' is not available"):
        memory.reset_max_memory_allocated()


def test_descriptions_of_the_build():
    assert trivet.version.trivet in trivet.__config__.show()
    assert trivet.version.trivet in get_pretty_env_info()
    assert f": {trivet.get_num_threads()}\n" in trivet.__config__.parallel_info()
