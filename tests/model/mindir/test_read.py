"""Files made by hand: the encodings of older releases, and bad files."""

import io
import itertools
import struct

import pytest
from wire import field, message

import trivet

FLOAT, INT64, BOOL, TUPLE = 1, 7, 9, 20
ONES = struct.pack("<4f", 1, 1, 1, 1)


def node(name, operation, *inputs, attributes=()):
    return message({1: list(inputs), 2: name, 4: operation, 5: list(attributes)})


def constant(name, fields):
    return node(name, "Constant", attributes=[message({1: "value"} | fields)])


def port(name, *sizes):
    return message({1: name, 2: message({1: list(sizes), 2: FLOAT})})


def weight(sizes=(2, 2), **fields):
    return message(
        {1: list(sizes), 2: FLOAT, 7: "g:w"} | {int(k[1:]): v for k, v in fields.items()}
    )


def graph(*nodes, name="g", inputs=None, weights=()):
    """Its output is named `y`, behind its own name for a function."""
    inputs = [port("g:x", 2, 2)] if inputs is None else inputs
    output = "y" if name == "g" else f"{name}:y"
    return message({1: list(nodes), 2: name, 3: list(weights), 5: inputs, 6: field(1, output)})


def model(*nodes, functions=(), primitives=(), version=1, **options):
    fields = {1: "0.1.1", 7: graph(*nodes, **options), 8: list(functions), 12: list(primitives)}
    return message(fields | {13: version})


def run(contents):
    return trivet.jit.load(io.BytesIO(contents))(trivet.tensor([[1.0, 2.0], [3.0, -4.0]])).tolist()


def test_settings_in_each_of_the_three_forms():
    old_axes = constant("axes", {15: "scalar:Tuple[value1,],", 16: INT64, 10: 1})
    old_flag = message({1: "keep_dims", 15: "scalar:value0", 16: BOOL, 3: 1})
    on_the_node = model(old_axes, node("y", "ReduceSum", "g:x", "axes", attributes=[old_flag]))

    axes = constant("axes", {16: TUPLE, 17: message({16: INT64, 10: 1})})
    primitive = {1: "ReduceSum:1", 2: "ReduceSum"}
    on_the_primitive = model(
        axes,
        node("y", "REF::ReduceSum:1", "g:x", "axes"),
        primitives=[message(primitive | {3: message({1: "keep_dims", 16: BOOL, 3: 1})})],
    )
    as_an_input = model(
        axes,
        constant("keep", {16: BOOL, 3: 1}),
        node("y", "REF::ReduceSum:1", "g:x", "axes", "keep"),
        primitives=[message(primitive)],
        version=3,
    )
    assert run(on_the_node) == run(on_the_primitive) == run(as_an_input) == [[3], [-1]]


def calls(count, times):
    """Functions of which each calls the next `times` over."""

    def function(i):
        names = [f"f{i}:x", *(f"f{i}:{k}" for k in range(1, times)), f"f{i}:y"]
        callee = f"REF::f{i + 1}" if i + 1 < count else "Neg"
        steps = [node(names[k + 1], callee, names[k]) for k in range(times)]
        return graph(*steps, name=f"f{i}", inputs=[port(names[0])])

    return model(node("y", "REF::f0", "g:x"), functions=[function(i) for i in range(count)])


def test_calls_are_inlined():
    assert run(calls(2, 3)) == [[-1, -2], [-3, 4]]


def nested_constant(depth):
    value = message({16: INT64, 10: 1})
    for _ in range(depth):
        value = message({16: TUPLE, 17: value})
    return model(constant("y", {16: TUPLE, 17: value}))


def doubled_tuple(times):
    names = ["g:x", *map(str, range(times)), "y"]
    return model(*(node(b, "MakeTuple", a, a) for a, b in itertools.pairwise(names)))


def with_weight(*args, **fields):
    return model(node("y", "Add", "g:x", "g:w"), weights=[weight(*args, **fields)])


def external(location, offset=0, length=16):
    return with_weight(_12=message({1: location, 2: offset, 3: length}))


NEGATION = node("y", "Neg", "g:x")
LOOP = graph(node("f:y", "REF::f", "f:x"), name="f", inputs=[port("f:x")])
BAD_FILES = {
    "it is empty": b"",
    "encrypted": b"\xd8\x5e\x3a\x7f" + bytes(64),
    "TorchScript": b"PK\x03\x04" + bytes(64),
    "only weights": field(1, message({1: "x", 2: b""})),
    "it has no graph": field(1, "0.1.1"),
    "version 4": model(NEGATION, version=4),
    "big-endian": model(NEGATION) + field(10, 0),
    "nothing is named 'z'": model(node("y", "Neg", "z")),
    "nothing is named 'y'": model(node("y", "Neg", "y")),
    "Frobnicate: Trivet lacks this operator": model(node("y", "Frobnicate", "g:x")),
    "Conv2D: its 'kernel_size' is missing": model(node("y", "Conv2D", "g:x", "g:x")),
    "pieces or steps, got 1099511627776": model(
        constant("axis", {16: INT64, 3: 0}),
        node("y", "Unstack", "g:x", "axis"),
        inputs=[port("g:x", 1 << 40)],
    ),
    "unknown rank": model(NEGATION, inputs=[port("g:x", -2)]),
    "no tensor has the sizes": model(NEGATION, inputs=[port("g:x", 1 << 40, 1 << 40)]),
    "'w'.*takes 4398046511104 bytes, but 16 are stored": with_weight([1 << 40], _9=ONES),
    "compressed": with_weight(_9=ONES, _16=3),
    "nested more than 100 deep": nested_constant(200),
    "a tuple holds more than": doubled_tuple(30),
    "loops": model(node("y", "REF::f", "g:x"), functions=[LOOP]),
    "calls are nested more than": calls(100, 1),
    "call their functions this often": calls(40, 2),
    r"model's folder, got '\.\./outside'": external("../outside"),
    "model's folder, got '/outside'": external("/outside"),
    "model's folder, got 'link'": external("link"),
    "'data' is cut short": external("data", offset=1),
}


@pytest.fixture
def path(tmp_path):
    (folder := tmp_path / "model").mkdir()
    for data in (tmp_path / "outside", folder / "data"):
        data.write_bytes(ONES)
    (folder / "link").symlink_to(tmp_path / "outside")
    return folder / "net.mindir"


@pytest.mark.parametrize("cause", BAD_FILES)
def test_bad_file_names_its_cause(path, cause):
    path.write_bytes(BAD_FILES[cause])
    with pytest.raises(RuntimeError, match=f"{path}.*{cause}"):
        trivet.jit.load(path)


def test_external_data_is_read_only_beside_a_path(path):
    path.write_bytes(external("data"))
    assert trivet.jit.load(path)(trivet.ones(2, 2)).tolist() == [[2, 2], [2, 2]]
    with pytest.raises(RuntimeError, match="must be loaded by its path"):
        run(external("data"))


def test_every_cut_of_a_written_file_is_noticed():
    file = io.BytesIO()
    trivet.jit.save(trivet.jit.trace(trivet.nn.Linear(2, 2), trivet.ones(1, 2)), file)
    for length in range(file.tell()):
        with pytest.raises(RuntimeError, match=r"cut short|is not a"):
            run(file.getvalue()[:length])
