"""What a program's type checker sees. mypy checks this file, and nothing runs it."""

from typing_extensions import assert_type

import trivet as torch

layer = torch.nn.Linear(2, 2)
assert_type(layer.weight, torch.Tensor)
assert_type(torch.optim.SGD(layer.parameters()), torch.optim.SGD)
assert_type(torch.utils.data.TensorDataset(layer.weight), torch.utils.data.TensorDataset)
assert_type(torch.GradScaler().get_scale(), float)
assert_type(torch.save(layer, "layer.pt"), None)
