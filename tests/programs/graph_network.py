"""Classifies point clouds with graph convolution, attention and pooling made of scatter ops."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import BatchNorm1d, LazyLinear, Linear, Module, Parameter, ParameterDict, init


class Graph(NamedTuple):
    x: Tensor
    edge_index: Tensor
    batch: Tensor
    y: Tensor


def knn_graph(points: Tensor, k: int) -> Tensor:
    distances = torch.cdist(points, points).fill_diagonal_(torch.inf)
    neighbours = distances.topk(k, largest=False).indices
    edges = torch.stack([neighbours.flatten(), torch.arange(len(points)).repeat_interleave(k)])
    return torch.unique(torch.cat([edges, edges.flipud()], dim=1), dim=1)


def spectrum(edge_index: Tensor, n: int) -> Tensor:
    adjacency = torch.zeros(n, n).index_put_(tuple(edge_index), torch.tensor(1.0))
    laplacian = torch.diag(adjacency.sum(1)) - adjacency
    walk = torch.linalg.matrix_power(adjacency / adjacency.sum(1, keepdim=True), 3).diagonal()
    heat = torch.matrix_exp(-laplacian).diag()
    return torch.column_stack([walk, heat, torch.linalg.eigvalsh(laplacian)[-1].expand(n) / n])


def make_batch(count: int) -> Graph:
    y = torch.arange(count) % 2
    sizes = torch.randint(6, 10, (count,))
    offsets = F.pad(sizes.cumsum(0), (1, 0))
    xs, edges = [], []
    for label, n, offset in zip(y, sizes, offsets, strict=False):
        points = torch.randn(n, 3)
        if label:
            points = points / points.norm(dim=-1, keepdim=True)
        edge_index = knn_graph(points, 2)
        xs.append(torch.cat([points, spectrum(edge_index, int(n))], dim=-1))
        edges.append(edge_index + offset)
    return Graph(torch.vstack(xs), torch.cat(edges, 1), torch.repeat_interleave(sizes), y)


def scatter(src: Tensor, index: Tensor, size: int, reduce: str) -> Tensor:
    index = index.view(-1, *[1] * (src.dim() - 1)).expand_as(src)
    out = src.new_zeros((size, *src.shape[1:]))
    return out.scatter_reduce_(0, index, src, reduce=reduce, include_self=False)


@torch.jit.script
def edge_softmax(score: Tensor, index: Tensor, size: int) -> Tensor:
    score = (score - score.detach().max()).exp()
    total = torch.zeros([size, score.size(1)], dtype=score.dtype).index_add(0, index, score)
    return score / (total.index_select(0, index) + 1e-16)


class GCNConv(Module):
    def __init__(self, inputs: int, outputs: int, bias: bool = True) -> None:
        super().__init__()
        self.weight = Parameter(Tensor(inputs, outputs))
        self.register_parameter("bias", Parameter(torch.zeros(outputs)) if bias else None)
        init.kaiming_uniform_(self.weight, mode="fan_out", nonlinearity="relu")

    def extra_repr(self) -> str:
        return f"{self.weight.size(0)} -> {self.weight.size(1)}"

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        loops = torch.arange(x.size(0), device=x.device).unsqueeze(0).repeat(2, 1)
        row, col = torch.cat([edge_index, loops], dim=1)
        scale = torch.zeros(len(x)).scatter_add_(0, col, torch.ones(col.size(0))).pow_(-0.5)
        scale[torch.isinf(scale)] = 0
        x = torch.mm(x, self.weight)
        out = torch.zeros_like(x).index_add_(0, col, (scale[row] * scale[col]).view(-1, 1) * x[row])
        return out if self.bias is None else out + self.bias


class GATConv(Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.lin, self.heads = Linear(width, width, bias=False), heads
        shape = (1, heads, width // heads)
        self.att = ParameterDict({k: init.xavier_normal_(torch.empty(shape)) for k in ("i", "j")})

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        j, i = edge_index.unbind()
        x = self.lin(x).view(x.size(0), self.heads, -1)
        score = (x * self.att["i"]).sum(dim=-1)[i] + torch.linalg.vecdot(x, self.att["j"])[j]
        alpha = edge_softmax(F.leaky_relu(score, negative_slope=0.2), i, x.size(0))
        return scatter(x[j] * alpha.unsqueeze(-1), i, x.size(0), "sum").flatten(1)


class Net(Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv, self.norm, self.attend = GCNConv(6, 8, False), BatchNorm1d(8), GATConv(8, 2)
        self.head = LazyLinear(2)

    def forward(self, data: Graph) -> tuple[Tensor, Tensor]:
        keep = torch.bernoulli(torch.full((data.edge_index.size(1),), 0.9)).to(torch.bool)
        edge_index = data.edge_index[:, keep] if self.training else data.edge_index
        x = self.norm(self.conv(data.x, edge_index)).relu_()
        x = x + F.elu(self.attend(x, edge_index))
        pooled = [scatter(x, data.batch, len(data.y), how) for how in ("mean", "amax")]
        return self.head(torch.cat(pooled, dim=-1)).log_softmax(dim=-1), x


def link_loss(z: Tensor, edge_index: Tensor) -> Tensor:
    n = z.size(0)
    random = torch.randint(n * n, (edge_index.size(1),))
    random = random[~torch.isin(random, edge_index[0] * n + edge_index[1])]
    pairs = torch.cat([edge_index, torch.stack(torch.unravel_index(random, (n, n)))], dim=-1)
    labels = torch.cat([z.new_ones(edge_index.size(1)), z.new_zeros(random.numel())])
    return F.binary_cross_entropy_with_logits(F.cosine_similarity(*z[pairs]), labels)


torch.manual_seed(12345)
data, model = make_batch(8), Net()
model(data)
print(model)
print("graphs", *torch.unique_consecutive(data.batch, return_counts=True))
print("degrees", torch.histc(data.edge_index[0].bincount().float(), bins=4, min=2, max=6))
optimizer = torch.optim.NAdam(model.parameters(), lr=0.01, weight_decay=5e-4)
for epoch in range(1, 6):
    optimizer.zero_grad()
    out, z = model(data)
    loss = F.nll_loss(out, data.y) + link_loss(z, data.edge_index)
    loss.backward()
    optimizer.step()
    print(f"Epoch: {epoch:03d}, Loss: {float(loss.detach()):.4f}")

model.eval()
activations = {}
handle = model.attend.register_forward_hook(lambda m, i, o: activations.update(attend=o.detach()))
data.x.requires_grad_()
out, _ = model(data)
handle.remove()
out.gather(1, data.y[:, None]).sum().backward()
confusion = torch.zeros(2, 2, dtype=torch.int64)
for truth, guess in zip(data.y.view(-1), out.max(1)[1].view(-1), strict=True):
    confusion[truth.long(), guess.long()] += 1
print(confusion, confusion.diag() / confusion.sum(1))
print("saliency", data.x.grad.abs().mean(0), activations["attend"].median())
