"""`trivet.cuda` and `trivet.npu` each spell out the names that they share, for type checkers."""

import inspect

from trivet import cuda, npu

ONLY_CUDA = """
    get_arch_list get_device_capability ipc_collect is_current_stream_capturing is_tf32_supported
    max_memory_cached memory_cached reset_max_memory_allocated reset_max_memory_cached
"""
ONLY_NPU = """
    clear_npu_overflow_flag config conv get_npu_overflow_flag is_jit_compile_false matmul
    set_compile_mode set_option
"""


def names_of(module):
    return {
        name
        for name, value in vars(module).items()
        if not name.startswith("_") and not inspect.ismodule(value) and name != "annotations"
    }


def test_a_name_is_in_both_unless_it_is_listed_here():
    assert names_of(cuda) - names_of(npu) == set(ONLY_CUDA.split())
    assert names_of(npu) - names_of(cuda) == set(ONLY_NPU.split())


def test_a_shared_name_stands_for_the_same_thing():
    for name in names_of(cuda) & names_of(npu):
        ours, theirs = getattr(cuda, name), getattr(npu, name)
        assert ours is theirs or ours.__name__ == theirs.__name__, name


def test_the_homes_of_cudas_functions_agree():
    assert set(cuda.memory.__all__) == {x for x in names_of(cuda) if "mem" in x} | {"empty_cache"}
    assert set(cuda.random.__all__) == {x for x in names_of(cuda) if "seed" in x or "rng" in x}
