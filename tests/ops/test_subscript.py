import pytest

import trivet


def test_a_bad_index_leaves_the_tensor_unwritten():
    x = trivet.zeros(100_000)
    index = trivet.arange(1, 100_001)
    with pytest.raises(IndexError, match="index 100000 is out of bounds for dimension 0"):
        x[index] = 1
    assert not x.any()


def test_a_write_reads_aliased_values_and_indices_first():
    x = trivet.tensor([1, 2, 3, 0])
    x[x] = x * 1000
    assert x.tolist() == [0, 1000, 2000, 3000]
    x[[1, 2, 3]] = x[:3]
    assert x.tolist() == [0, 0, 1000, 2000]


def test_the_last_of_repeated_writes_wins_on_any_number_of_threads():
    index = trivet.arange(300_000) % 7
    x = trivet.zeros(7, dtype=trivet.int64)
    x[index.view(-1, 3)] = trivet.arange(300_000).view(-1, 3)
    assert x.tolist() == [max(range(i, 300_000, 7)) for i in range(7)]


def test_an_index_changed_before_backward_is_noticed():
    index = trivet.tensor([0, 1])
    y = trivet.ones(3, requires_grad=True)[index]
    index += 1
    with pytest.raises(RuntimeError, match=r"in.?place"):
        y.sum().backward()
