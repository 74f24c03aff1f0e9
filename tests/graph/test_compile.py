"""Every way to ask for graph mode."""

import copy
import functools
import inspect
import io

import pytest
from launcher import output_of

import trivet
from trivet import compiler, nn
from trivet._C import is_recording


class Probe(nn.Module):
    def __init__(self):
        super().__init__()
        self.scale = nn.Parameter(trivet.tensor(2.0))

    def forward(self, x=1, *, shift=0):
        return is_recording(), (self.scale * x + shift).item()


def reloaded(value):
    file = io.BytesIO()
    trivet.save(value, file)
    file.seek(0)
    return trivet.load(file, weights_only=False)


def compiled_in_place(module):
    assert module.compile(mode="max-autotune") is None
    return module


def with_compiled_forward(module):
    module.forward = trivet.compile(module.forward)
    return module


MODULE_SPELLINGS = [trivet.compile, compiled_in_place, with_compiled_forward]


@pytest.mark.parametrize(
    "decorator",
    [
        trivet.compile,
        compiler.compile,
        trivet.compile(),
        trivet.compile(fullgraph=True, dynamic=True, backend="aot_eager"),
        trivet.compile(mode="reduce-overhead"),
        trivet.compile(options={"triton.cudagraphs": True}),
        functools.partial(trivet.compile, dynamic=False),
        trivet._dynamo.optimize("eager", nopython=True),
    ],
)
def test_function(decorator):
    @decorator
    def f(a, /, b=2, *rest, function=None, **more):
        """Its own words."""
        return is_recording(), a, b, rest, function, more

    assert f(1, 3, 4, function=5, self=6) == (True, 1, 3, (4,), 5, {"self": 6})
    assert not is_recording()
    assert (f.__name__, f.__doc__) == ("f", "Its own words.")
    assert "rest" in inspect.signature(f).parameters


def test_methods_of_every_kind():
    class Holder:
        method = trivet.compile(lambda self: (is_recording(), self))
        outer_class = trivet.compile(classmethod(lambda cls: (is_recording(), cls)))
        inner_class = classmethod(trivet.compile(lambda cls: (is_recording(), cls)))
        static = trivet.compile(staticmethod(lambda: is_recording()))
        value = property(trivet.compile(lambda self: is_recording()))

        def __call__(self):
            return is_recording()

    holder = Holder()
    assert holder.method() == (True, holder)
    assert holder.outer_class() == holder.inner_class() == (True, Holder)
    assert holder.static() and holder.value
    assert trivet.compile(holder)() and trivet.compile(holder.__call__)()


def test_op_and_partial():
    x = trivet.ones(2)
    assert trivet.compile(trivet.neg)(x).tolist() == [-1, -1]
    assert trivet.compile(x.add)(2).tolist() == [3, 3]
    assert trivet.compile(functools.partial(trivet.add, x))(x, alpha=3).tolist() == [4, 4]


def test_module_class():
    @trivet.compile
    class Decorated(Probe):
        pass

    assert (Decorated()(), Probe()()) == ((True, 2), (False, 2))


@pytest.mark.parametrize("spelling", MODULE_SPELLINGS)
def test_module(spelling):
    module, calls = Probe(), []
    compiled = spelling(module)
    assert compiled(3, shift=1) == (True, 7)
    module.register_forward_hook(lambda *_: calls.append(1))
    assert (compiled(3), calls) == ((True, 6), [1])
    assert next(compiled.parameters()) is module.scale
    assert not compiled.eval().training and not module.training


@pytest.mark.parametrize("spelling", MODULE_SPELLINGS)
@pytest.mark.parametrize("duplicate", [copy.deepcopy, reloaded])
def test_a_copy_of_a_module_uses_its_own_weights(spelling, duplicate):
    original = spelling(Probe())
    twin = duplicate(original)
    twin.scale.data.fill_(5)
    assert (original()[1], twin()[1]) == (2, 5)


def test_compiling_in_place_leaves_forward_alone():
    module = Probe()
    module.forward = functools.partial(max, 1)
    module.compile()
    assert copy.deepcopy(module)(7) == 7
    module.forward = is_recording
    assert module()


def test_state_dict_keys_are_pytorchs():
    compiled = trivet.compile(Probe())
    assert list(compiled.state_dict()) == ["_orig_mod.scale"]
    assert list(compiled_in_place(Probe()).state_dict()) == ["scale"]
    compiled.load_state_dict({"_orig_mod.scale": trivet.tensor(4.0)})
    assert compiled() == (True, 4)


def test_attributes_belong_to_the_original():
    module = Probe()
    compiled = trivet.compile(module)
    compiled._records = ["mine"]
    assert compiled._orig_mod is module and module._records == compiled._records == ["mine"]
    assert isinstance(compiled, trivet._dynamo.eval_frame.OptimizedModule)
    del compiled._records
    assert not hasattr(module, "_records")


def test_nested_regions_make_one_plan():
    @trivet.compile
    def descend(x, depth):
        return descend(x + 1, depth - 1) if depth else x

    report = trivet.explain(trivet.compile(descend))(trivet.zeros(2), 10)
    assert (len(report.flushes), report.planned_calls) == (1, 1)
    assert report.result.tolist() == [10, 10]


def test_endless_recursion_is_an_exception():
    @trivet.compile
    def forever():
        return forever()

    with pytest.raises(RecursionError):
        forever()
    assert not is_recording()


@pytest.mark.parametrize(
    "disable", [compiler.disable, compiler.disable(recursive=False), trivet._dynamo.disable]
)
def test_disable(disable):
    inner = disable(lambda: [is_recording(), trivet.compile(is_recording)()])
    assert trivet.compile(lambda: [*inner(), is_recording()])() == [False, True, True]
    assert trivet.compile(disable(Probe()))() == (False, 2)


def test_switching_compilation_off():
    assert not trivet.compile(is_recording, disable=True)()
    compiled = trivet.compile(is_recording)
    with compiler.set_stance("force_eager"):
        assert not compiled()
    decorated = compiler.set_stance("force_eager")(compiled)
    assert (compiled(), decorated(), compiled()) == (True, False, True)


def test_hints_and_settings_for_pytorchs_compiler_are_accepted():
    program = """
import torch, torch._dynamo, torch._inductor.config as config
config.coordinate_descent_tuning = config.triton.cudagraphs = config.unheard_of = True
with torch._dynamo.config.patch(verbose=True), config.patch("freezing", True):
    print(torch._dynamo.config.verbose, config.freezing)
x = torch.ones(2)
torch._dynamo.mark_dynamic(x, 0)
torch.compiler.cudagraph_mark_step_begin()
print(config.freezing, torch.compile(torch.compiler.allow_in_graph(torch.sum))(x).item())
print(torch.compile(torch._C.is_recording)())
"""
    printed = output_of("-c", program, env={"TORCH_COMPILE_DISABLE": "1"})
    assert printed.split() == ["True", "True", "False", "2.0", "False"]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: trivet.compile(3), TypeError, "a function or a module"),
        (lambda: trivet.compile(abs, mode="fast"), RuntimeError, "mode must be"),
        (lambda: trivet.compile(abs, mode="default", options={}), RuntimeError, "not both"),
        (lambda: trivet.compile(abs, backend=print), NotImplementedError, "custom backend"),
        (lambda: compiler.set_stance("off"), RuntimeError, "expected one of"),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call()
