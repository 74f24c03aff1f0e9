"""Whatever Trivet defines in Python takes PyTorch's arguments, with PyTorch's defaults."""

import inspect

import pytest
import torch

import trivet

# These differ only in arguments that programs do not pass by name.
OWN_FORM = {"initialize_parameters", "Module.forward", "Module.state_dict", "Sequential.extend"}


def parameters(function):
    found = inspect.signature(function).parameters.values()
    return [
        (p.name, p.kind, getattr(p.default, "__name__", p.default))
        for p in found
        if p.name != "self"
    ]


def functions(own, peer, prefix):
    for name in dir(own):
        mine = getattr(own, name, None)
        if name.startswith("_") and name != "__init__":
            continue
        if inspect.isfunction(mine) and inspect.isfunction(theirs := getattr(peer, name, None)):
            hidden = [kind for _, kind, _ in parameters(theirs)][:1] == [
                inspect.Parameter.VAR_POSITIONAL
            ]
            if not hidden and not {name, f"{prefix}.{name}"} & OWN_FORM:
                yield pytest.param(mine, theirs, id=f"{prefix}.{name}")


def all_functions():
    own, peer = trivet.nn, torch.nn
    yield from functions(own.functional, peer.functional, "F")
    yield from functions(own.init, peer.init, "init")
    yield from functions(own.utils, peer.utils, "utils")
    yield from functions(own.utils.rnn, peer.utils.rnn, "rnn")
    yield from functions(
        own.utils.parametrizations, peer.utils.parametrizations, "parametrizations"
    )
    yield from functions(own.parallel, peer.parallel, "parallel")
    for name in own.modules.__all__:
        for case in functions(getattr(own, name), getattr(peer, name), name):
            is_inherited = getattr(own.Module, case.id.split(".")[1], None) is case.values[0]
            if name == "Module" or not is_inherited:
                yield case


@pytest.mark.parametrize(("own", "peer"), list(all_functions()))
def test_signature(own, peer):
    assert parameters(own) == parameters(peer)
