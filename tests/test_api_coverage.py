"""The table of docs/pytorch.md claims no more than is true."""

import re
import runpy
from pathlib import Path

import pytest

import trivet

TOOL = runpy.run_path(str(Path(__file__).parents[1] / "tools" / "api_coverage.py"))


def test_no_namespace_has_fewer_names_than_the_docs_say():
    claims = re.findall(r"^\| `(torch[\w.]*)` \| (\d+) \|", TOOL["PAGE"].read_text(), re.MULTILINE)
    assert [namespace for namespace, _ in claims] == TOOL["NAMESPACES"].split()
    assert [name for name, count in claims if len(TOOL["measure"](name).present) < int(count)] == []


def test_a_dtype_that_is_only_a_name_is_not_counted():
    coverage = TOOL["measure"]("torch")
    assert "float32" in coverage.present and "float8_e5m2" in coverage.absent


def test_each_absent_name_of_a_tensor_says_that_trivet_lacks_it():
    for name in TOOL["measure"]("torch.Tensor").absent:
        with pytest.raises(AttributeError, match=f"'{name}': Trivet lacks it"):
            getattr(trivet.ones(1), name)
