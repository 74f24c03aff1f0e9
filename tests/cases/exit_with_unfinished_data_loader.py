"""The process exits with status 0 while a loader iterator, a graph and a hook are still alive."""

import json

import numpy as np
import torch
from common import DEVICE, digest, fill, rng, seed
from torch import nn

seed(130)


features = torch.from_numpy(rng.standard_normal((40, 4)).astype(np.float32))
dataset = torch.utils.data.TensorDataset(features, torch.arange(40))

if __name__ == "__main__":
    model = fill(nn.Linear(4, 2))
    model.weight.register_hook(lambda grad: grad * 2)
    loader = torch.utils.data.DataLoader(
        dataset, batch_size=3, num_workers=1, multiprocessing_context="fork"
    )
    batches = iter(loader)
    seen = []
    for _ in range(3):
        x, index = next(batches)
        loss = (model(x.to(DEVICE)) ** 2).mean()
        loss.backward(retain_graph=True)
        seen += index.tolist()
    # A reference cycle leaves these to be released during interpreter shutdown.
    leftovers = [batches, loss, model]
    leftovers.append(leftovers)
    print(json.dumps({"seen": seen, "loss": loss.item(), "dweight": digest(model.weight.grad)}))
