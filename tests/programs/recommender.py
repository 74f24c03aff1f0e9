"""Recommends items by least squares, by a two-tower network and by a Gaussian process."""

import logging
import sys

import numpy as np
import torch
import torch.nn.functional as F
from torch import linalg as LA
from torch import nn

logging.basicConfig(stream=sys.stdout, level=logging.INFO, format="%(message)s")
log = logging.getLogger("recommender")
USERS, ITEMS, RANK = 14, 10, 3

generator = torch.Generator(device="cpu")
generator.manual_seed(2024)
torch.manual_seed(2024)
tastes = torch.randn(USERS, RANK, generator=generator)
traits = torch.randn(ITEMS, RANK, generator=generator)
ratings = (3 + tastes @ traits.T).round(decimals=1).clip(1, 5)
ratings[torch.rand(ratings.shape, generator=generator) > 0.7] = float("nan")
seen = ~ratings.isnan()
log.info("%d ratings, mean %.4f, median %.2f", seen.sum(), ratings.nanmean(), ratings.nanmedian())
log.info("commonest %s", ratings[seen].long().mode().values)


def least_squares():
    centred = torch.nan_to_num(ratings - ratings.nanmean(dim=0, keepdim=True))
    U, S, Vh = LA.svd(centred, full_matrices=False)
    log.info(
        "explained %s, rank %d", (S**2).cumsum(0)[:RANK] / (S**2).sum(), LA.matrix_rank(centred)
    )
    users, items = U[:, :RANK] * S[:RANK].sqrt(), Vh[:RANK].mH * S[:RANK].sqrt()
    ridge, weights = 0.1 * torch.eye(RANK), seen.to(centred)
    for sweep in range(3):
        gram = torch.einsum("ui,ik,il->ukl", [weights, items, items]) + ridge
        users = LA.solve(gram, centred @ items)
        gram = torch.baddbmm(ridge, users.T * weights.T[:, None], users.expand(ITEMS, -1, -1))
        items = torch.cholesky_solve((centred.T @ users)[..., None], LA.cholesky(gram)).squeeze(2)
        error = torch.masked_select(users @ items.T - centred, seen)
        log.info("sweep %d rmse %.4f", sweep, error.pow(2).mean().sqrt())
    mapping = LA.lstsq(items, traits).solution
    log.info("recovered %.4f", LA.norm(items @ mapping - traits, "fro") / LA.matrix_norm(traits))
    log.info("pinv agrees: %s", torch.allclose(LA.pinv(items) @ traits, mapping, atol=1e-3))
    log.info("similar to the first %s", torch.corrcoef(centred.T)[0, 1:4])


class TwoTowers(nn.Module):
    def __init__(self):
        super().__init__()
        self.history = nn.EmbeddingBag(ITEMS, 6, mode="sum")
        self.items = nn.Embedding(ITEMS, 6, max_norm=2.0)
        self.traits = nn.Embedding.from_pretrained(traits, freeze=True)
        self.project = nn.utils.parametrizations.orthogonal(nn.Linear(RANK, 6, bias=False))
        self.scale = nn.Parameter(torch.ones([]) * np.log(1 / 0.5))

    def forward(self, items, offsets, weights):
        users = self.history(items, offsets, per_sample_weights=weights)
        everything = torch.arange(ITEMS)
        catalogue = self.items(everything) + self.project(self.traits(everything))
        return F.normalize(users, p=2, dim=-1), F.normalize(catalogue)


def two_towers():
    model = TwoTowers()
    trainable = [p for p in model.parameters() if p.requires_grad]
    optimizer = torch.optim.Adagrad(trainable, lr=0.05, initial_accumulator_value=0.1)
    user, item = torch.argwhere(seen).T
    offsets = torch.searchsorted(user.contiguous(), torch.arange(USERS))
    liked = ratings.nan_to_num(0.0).argmax(1)
    for epoch in range(4):
        users, catalogue = model(item, offsets, ratings[seen] / 5)
        scores = model.scale.exp() * torch.inner(users, catalogue)
        other = torch.multinomial(1 - F.one_hot(liked, ITEMS).float(), 2)
        margin = scores[range(USERS), liked].unsqueeze(-1) - torch.take_along_dim(scores, other, 1)
        loss = F.softplus(-margin).mean() + F.cross_entropy(scores, ratings.nan_to_num().softmax(1))
        loss = loss + F.triplet_margin_loss(users, catalogue[liked], catalogue[other[:, 0]], 0.2)
        model.zero_grad()
        loss.backward()
        optimizer.step()
        log.info("epoch %d loss %.4f", epoch, loss.item())
    _, top = torch.topk(scores.detach(), k=3)
    hits = top.eq(liked.view(-1, 1).expand_as(top))
    gain = (hits / torch.log2(torch.arange(2, 5))).sum(1).mean()
    log.info("hit rate %.4f ndcg %.4f covers %s", hits.any(1).float().mean(), gain, top.unique())


def gaussian_process():
    x, y = traits[seen[0]].double(), ratings[0][seen[0]].double() - 3
    raw = torch.zeros(RANK + 1, dtype=torch.double, requires_grad=True)

    def kernel(a, b):
        scale = F.softplus(raw[:RANK])
        return torch.exp(-0.5 * (a[:, None] - b[None]).div(scale).square().sum(-1))

    def covariance():
        K = kernel(x, x).clone()
        K.diagonal().add_(raw[-1].exp())
        return K

    optimizer = torch.optim.Rprop([raw], lr=0.1)
    for _ in range(4):
        optimizer.zero_grad()
        K = covariance()
        loss = 0.5 * (y.dot(torch.mv(LA.inv(K), y)) + torch.logdet(K))
        loss.backward()
        optimizer.step()
        log.info("marginal likelihood %.5f", -loss.item())
    with torch.no_grad():
        L, info = LA.cholesky_ex(covariance())
        assert not info.any()
        cross = kernel(x, traits.double())
        mean = cross.T @ torch.cholesky_inverse(L) @ y
        deviation = (1 - LA.solve_triangular(L, cross, upper=False).pow(2).sum(0)).sqrt()
        z = (mean - y.max()) / deviation
        normal = torch.distributions.Normal(0.0, 1.0)
        improvement = deviation * (z * normal.cdf(z) + normal.log_prob(z).exp())
        log.info("try item %d, condition %.4f", improvement.argmax(), LA.cond(covariance()))
        log.info("chance of a like %s", torch.special.ndtr(mean / deviation)[:4])


least_squares()
two_towers()
gaussian_process()
