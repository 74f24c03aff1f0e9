"""A traced, saved and reloaded recurrent model is right for other batch sizes."""

import io
import json

import torch
from common import DEVICE, digest, draw, fill, seed
from torch import nn

seed(128)


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell = nn.LSTMCell(3, 4)
        self.head = nn.Linear(16, 2)

    def forward(self, x):
        h = x.new_zeros(x.size(0), 4)
        c = x.new_zeros(x.size(0), 4)
        states = []
        for t in range(4):
            h, c = self.cell(x[:, t], (h, c))
            states.append(h)
        return self.head(torch.stack(states, dim=1).reshape(x.size(0), -1))


model = fill(Tagger()).eval()
blob = io.BytesIO()
torch.jit.save(torch.jit.trace(model, draw(2, 4, 3)), blob)
blob.seek(0)
loaded = torch.jit.load(blob, map_location=DEVICE)
out = {}
with torch.no_grad():
    for batch in (2, 1, 7):
        x = draw(batch, 4, 3)
        y = loaded(x)
        out[f"shape_{batch}"] = list(y.shape)
        out[f"y_{batch}"] = digest(y)
        out[f"matches_eager_{batch}"] = bool(torch.allclose(y, model(x), rtol=1e-3, atol=1e-4))
print(json.dumps(out))
