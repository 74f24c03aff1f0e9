"""`jit.save` and `jit.load`, and the names that programs written for TorchScript use."""

import io
import pickle

import pytest

import trivet
from trivet import jit, nn
from trivet.testing import assert_close

pytestmark = pytest.mark.filterwarnings("error")


def reloaded(module, **options):
    file = io.BytesIO()
    jit.save(module, file, **options)
    return jit.load(io.BytesIO(file.getvalue()), **options)


def convnet():
    layers = [nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(True), nn.MaxPool2d(2)]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(4, 2)).eval()


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.rnn = nn.Embedding(9, 4), nn.RNN(4, 3, batch_first=True)

    def forward(self, tokens):
        return self.rnn(self.words(tokens))


def test_a_file_takes_other_sizes_and_holds_the_named_weights(tmp_path):
    net = convnet()
    jit.trace(net, trivet.randn(1, 3, 8, 8)).save(tmp_path / "net.pt")
    loaded = jit.load(tmp_path / "net.pt", map_location="cpu")
    x = trivet.randn(3, 3, 10, 12)
    assert_close(loaded(x), net(x))
    assert_close(dict(loaded.state_dict()), dict(net.state_dict()))
    assert [name for name, _ in loaded.named_parameters()] == list(dict(net.named_parameters()))


def test_a_loaded_module_trains_converts_and_saves_again():
    net, x = convnet(), trivet.randn(2, 3, 8, 8)
    loaded = reloaded(jit.trace(net, x))
    for module in (loaded, net):
        module(x).square().sum().backward()
        trivet.optim.SGD(module.parameters(), lr=0.1).step()
    assert_close(reloaded(loaded)(x), net(x))
    assert_close(loaded.double()(x.double()), net.double()(x.double()), rtol=1e-5, atol=1e-5)


def test_a_loaded_module_refuses_an_input_that_does_not_fit():
    loaded = reloaded(jit.trace(convnet(), trivet.randn(2, 3, 8, 8)))
    with pytest.raises(RuntimeError, match=r"must be float32\[\?, 3, \?, \?\], got int64\[2, 3\]"):
        loaded(trivet.ones(2, 3).long())


def test_a_dim_that_the_format_cannot_keep_dynamic_gives_way():
    net = Tagger().eval()
    with pytest.warns(jit.TracerWarning, match="example's size for tokens_1, because .*'rnn_tanh'"):
        loaded = reloaded(jit.trace(net, trivet.randint(9, (2, 4))))
    tokens = trivet.randint(9, (3, 4))
    assert_close(loaded(tokens), net(tokens))


def test_nesting_and_extra_files_are_kept():
    x = trivet.randn(3, 2)
    traced = jit.trace(lambda pair: {"spread": pair[0].var(1), "both": [*pair]}, ((x, x),))
    file, extras = io.BytesIO(), {"labels.bin": None}
    jit.save(traced, file, _extra_files={"labels.bin": b"\0\xff"})
    loaded = jit.load(io.BytesIO(file.getvalue()), _extra_files=extras)
    assert_close(loaded([x, -x]), {"spread": x.var(1), "both": [x, -x]})
    assert extras == {"labels.bin": b"\0\xff"}


@pytest.mark.parametrize(
    ("program", "op"),
    [(lambda x: x + trivet.rand_like(x), "rand_like"), (lambda x: x.histc(), "histc")],
)
def test_an_op_that_cannot_be_saved_leaves_the_old_file(program, op, tmp_path):
    path = tmp_path / "net.pt"
    path.write_text("old")
    line = program.__code__.co_firstlineno
    with pytest.raises(NotImplementedError, match=rf"MindIR cannot hold the op '{op}'.*py:{line}"):
        jit.save(jit.trace(program, trivet.ones(3)), path)
    assert path.read_text() == "old"


def test_a_scripted_program_runs_as_python_and_is_saved_only_by_tracing():
    class Doubler(jit.ScriptModule):
        @jit.script_method
        def forward(self, x):
            return x if jit.is_scripting() else self.double_of(x)

        @jit.ignore(drop=False)
        def double_of(self, x):
            return jit.annotate(trivet.Tensor, x * 2)

    scripted = jit.script(Doubler()).eval()
    with pytest.raises(TypeError, match=r"save torch.jit.trace\(model, example\) instead"):
        scripted.save(io.BytesIO())
    traced = jit.freeze(jit.trace(scripted, trivet.ones(1)))
    assert reloaded(traced)(trivet.ones(2)).tolist() == [2, 2]
    with pytest.raises(RuntimeError, match=r"use torch\.jit\.save"):
        pickle.dumps(traced)
