"""A variational autoencoder with a flow posterior, a mixture prior and a quantized side code."""

import math
import tempfile
from pathlib import Path

import torch
import torch.distributions as D
import torch.utils.data
from torch import nn, optim
from torch.nn import functional as F

torch.manual_seed(7)
LATENT = 4


class MaskedLinear(nn.Linear):
    def __init__(self, features, copies):
        super().__init__(features, features * copies)
        self.register_buffer("mask", torch.ones(features, features).tril(-1).tile(copies, 1))

    def forward(self, input):
        return F.linear(input, self.mask * self.weight, self.bias)


class Autoregressive(nn.Module):
    def __init__(self):
        super().__init__()
        self.net = MaskedLinear(LATENT, 2)

    def forward(self, z):
        shift, gate = torch.tensor_split(self.net(z), 2, dim=-1)
        return torch.sigmoid(gate + 2) * z + shift, F.logsigmoid(gate + 2).sum(-1)


class InvertibleLinear(nn.Module):
    def __init__(self):
        super().__init__()
        q, _ = torch.linalg.qr(torch.randn(LATENT, LATENT))
        p, lower, upper = torch.lu_unpack(*torch.linalg.lu_factor(q))
        self.register_buffer("p", p)
        self.lower, self.upper = nn.Parameter(lower), nn.Parameter(upper)

    @property
    def weight(self):
        return self.p @ (torch.tril(self.lower, -1) + torch.eye(LATENT)) @ torch.triu(self.upper)

    def forward(self, z):
        return z @ self.weight, torch.slogdet(self.weight)[1]


class Quantizer(nn.Module):
    def __init__(self):
        super().__init__()
        self.codes = nn.Embedding(5, 2)
        self.codes.weight.data.uniform_(-1 / 5, 1 / 5)
        self.register_buffer("usage", torch.zeros(5))

    def forward(self, x):
        w = self.codes.weight
        distances = torch.addmm(w.pow(2).sum(1) + x.pow(2).sum(1, True), x, w.t(), alpha=-2.0)
        chosen = F.one_hot(torch.argmin(distances, dim=1), num_classes=5).type_as(x)
        if self.training:
            self.usage = self.usage * 0.9 + 0.1 * chosen.mean(0)
        quantized = chosen.matmul(w)
        loss = F.mse_loss(quantized, x.detach()) + 0.25 * F.mse_loss(quantized.detach(), x)
        return x + (quantized - x).detach(), loss


class VAE(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder = nn.Sequential(nn.Flatten(), nn.Linear(16, 24), nn.GLU(), nn.Softplus())
        self.encoder.append(nn.Linear(12, 2 * LATENT + 5))
        self.flows = nn.ModuleList([Autoregressive(), InvertibleLinear(), Autoregressive()])
        self.quantizer = Quantizer()
        self.decoder = nn.Sequential(
            nn.Linear(LATENT + 5, 12), nn.SELU(), nn.Linear(12, 16), nn.Unflatten(-1, (4, 4))
        )
        self.mixture = nn.ParameterList([torch.zeros(3), torch.randn(3, LATENT)])

    def prior(self):
        logits, means = self.mixture
        components = D.MultivariateNormal(
            means, scale_tril=torch.diag_embed(torch.ones_like(means))
        )
        return D.MixtureSameFamily(D.Categorical(logits=logits), components)

    def forward(self, x, samples=2):
        mu, logvar, code, style = self.encoder(x).split([LATENT, LATENT, 2, 3], dim=1)
        posterior = D.Normal(mu, logvar.mul(0.5).exp_())
        z = posterior.rsample(torch.Size([samples]))
        log_q = posterior.log_prob(z).sum(-1)
        for flow in self.flows:
            z, log_det = flow(z)
            log_q -= log_det
        code, commitment = self.quantizer(code)
        side = torch.cat([code, F.gumbel_softmax(style, tau=0.7, hard=True)], 1)
        logits = self.decoder(torch.cat([z, side.broadcast_to(samples, -1, -1)], -1))
        log_p = D.Bernoulli(logits=logits).log_prob(x).sum((-1, -2)) + self.prior().log_prob(z)
        bound = torch.logsumexp(log_p - log_q, 0) - math.log(samples)
        uniform = torch.full_like(style, 1 / 3)
        balance = F.kl_div(style.log_softmax(1), uniform, reduction="batchmean")
        return -bound.mean() + commitment + balance, logits


bars = torch.kron(torch.eye(4), torch.ones(1, 4)).view(4, 4, 4)
patterns = torch.cat([bars, bars.swapaxes(1, 2)])
labels = torch.randperm(48) % 8
images = torch.logical_xor(patterns[labels], torch.rand(48, 4, 4) < 0.05).float()
sampler = torch.utils.data.WeightedRandomSampler(1.0 / (labels + 1), num_samples=32)
dataset = torch.utils.data.TensorDataset(images, labels)
loader = torch.utils.data.DataLoader(dataset, batch_size=16, sampler=sampler, num_workers=0)

model = VAE()
optimizer = optim.RAdam(model.parameters(), lr=1e-2)
scheduler = optim.lr_scheduler.OneCycleLR(optimizer, 0.05, epochs=3, steps_per_epoch=len(loader))
for epoch in range(3):
    losses = []
    for x, _ in loader:
        optimizer.zero_grad()
        loss, _ = model(x)
        assert not torch.isnan(loss).any()
        loss.backward()
        optimizer.step()
        scheduler.step()
        losses.append(loss.detach())
    print(f"====> Epoch: {epoch} Average loss: {torch.tensor(losses).mean():.4f}")

with tempfile.TemporaryDirectory() as folder:
    torch.save(model.decoder, Path(folder) / "decoder.pt")
    decoder = torch.load(Path(folder) / "decoder.pt", weights_only=False)
model.eval()
with torch.no_grad():
    loss, logits = model(images, samples=8)
    error = F.binary_cross_entropy(logits.sigmoid().mean(0), images, reduction="sum")
    print(f"bits per pixel {loss / 16 / math.log(2):.4f}, reconstruction {error / 48:.4f}")
    print(f"perplexity {torch.special.entr(model.quantizer.usage).sum().exp():.4f}")
    weight = model.flows[1].weight
    torch.testing.assert_close(weight.inverse() @ weight, torch.eye(LATENT), atol=1e-4, rtol=0)
    z = model.prior().sample((5,))
    side = torch.cat([model.quantizer.codes.weight, D.Dirichlet(torch.ones(3)).sample([5])], 1)
    print("brightness", decoder(torch.cat([z, side], 1)).sigmoid().mean(dim=[1, 2]))
