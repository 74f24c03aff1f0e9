"""Small training programs as users write them, which must give PyTorch's numbers from one seed."""

import copy
import math
from itertools import pairwise

import numpy as np
import pytest
import torch

import trivet


def mlp(nn, *sizes, activation="ReLU"):
    layers = [
        layer for a, b in pairwise(sizes) for layer in (nn.Linear(a, b), getattr(nn, activation)())
    ]
    return nn.Sequential(*layers[:-1])


def descend(optimizer, loss):
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss.item()


def variational_autoencoder(t, nn, F):
    encoder = nn.Sequential(
        nn.Conv2d(1, 4, 4, 2, 1), nn.LeakyReLU(0.2), nn.Flatten(), nn.Linear(64, 6)
    )
    decoder = nn.Sequential(
        nn.Linear(3, 64),
        nn.ELU(),
        nn.Unflatten(1, (4, 4, 4)),
        nn.ConvTranspose2d(4, 1, 4, 2, 1),
        nn.Sigmoid(),
    )
    optimizer = t.optim.Adam([*encoder.parameters(), *decoder.parameters()], 1e-2)
    images = t.utils.data.TensorDataset((t.rand(40, 1, 8, 8) > 0.7).float())
    train, _ = t.utils.data.random_split(images, [0.8, 0.2])
    for (x,) in t.utils.data.DataLoader(train, 8, shuffle=True):
        mean, log_variance = encoder(x).chunk(2, dim=1)
        z = mean + t.randn_like(mean) * (0.5 * log_variance).exp()
        divergence = -0.5 * t.sum(1 + log_variance - mean.pow(2) - log_variance.exp())
        yield descend(
            optimizer, F.binary_cross_entropy(decoder(z), x, reduction="sum") + divergence
        )


def physics_informed_fit(t, nn, F):
    model = mlp(nn, 1, 8, 8, 1, activation="Tanh").double()
    x = t.linspace(0, math.pi, 16, dtype=t.float64)[:, None].requires_grad_()
    optimizer = t.optim.LBFGS(model.parameters(), max_iter=5, line_search_fn="strong_wolfe")

    def closure():
        optimizer.zero_grad()
        u = model(x)
        (slope,) = t.autograd.grad(u, x, t.ones_like(u), create_graph=True)
        (bend,) = t.autograd.grad(slope.sum(), x, create_graph=True)
        loss = F.mse_loss(bend, -x.sin()) + u[[0, -1]].square().sum()
        loss.backward()
        return loss

    for _ in range(3):
        yield optimizer.step(closure).item()


def wasserstein_gan(t, nn, F):
    generator = nn.Sequential(
        nn.ConvTranspose2d(4, 6, 4),
        nn.BatchNorm2d(6),
        nn.ReLU(True),
        nn.Upsample(scale_factor=2),
        nn.Conv2d(6, 2, 3, padding=1),
        nn.Tanh(),
    )
    critic = nn.Sequential(
        nn.Conv2d(2, 4, 4, 2, 1),
        nn.InstanceNorm2d(4, affine=True),
        nn.LeakyReLU(0.2, inplace=True),
        nn.AvgPool2d(2),
        nn.Conv2d(4, 1, 2),
    )
    generator_optimizer = t.optim.RMSprop(generator.parameters(), 1e-3, eps=1e-3)
    critic_optimizer = t.optim.Adam(critic.parameters(), 1e-3, betas=(0.0, 0.9), eps=1e-3)
    for _ in range(3):
        real, fake = t.rand(6, 2, 8, 8), generator(t.randn(6, 4, 1, 1))
        share = t.rand(6, 1, 1, 1).expand_as(real)
        between = t.autograd.Variable(share * real + (1 - share) * fake.data, requires_grad=True)
        (slope,) = t.autograd.grad(critic(between).sum(), between, create_graph=True)
        penalty = ((slope.view(6, -1).norm(2, dim=1) - 1) ** 2).mean()
        yield descend(
            critic_optimizer, critic(fake.detach()).mean() - critic(real).mean() + 10 * penalty
        )
        yield descend(generator_optimizer, -critic(fake).mean())


def reinforce(t, nn, F):
    policy = mlp(nn, 2, 8, 3)
    optimizer = t.optim.AdamW(policy.parameters(), 1e-2, amsgrad=True)
    for _ in range(4):
        state, log_chances, rewards = np.zeros(2), [], []
        for _ in range(6):
            chances = F.softmax(policy(t.from_numpy(state).float().unsqueeze(0)), dim=-1)
            action = chances.multinomial(1)
            log_chances.append(chances.gather(1, action).log().squeeze(0))
            state = state + np.array([action.item() - 1, 0.1])
            rewards.append(-abs(state[0] - 2))
        returns = t.tensor(rewards).flip(0).cumsum(0).flip(0)
        returns = (returns - returns.mean()) / (returns.std() + np.finfo(np.float32).eps.item())
        optimizer.zero_grad()
        t.cat(
            [-log * value for log, value in zip(log_chances, returns, strict=True)]
        ).sum().backward()
        yield float(nn.utils.clip_grad_norm_(policy.parameters(), 0.5))
        optimizer.step()


def diffusion(t, nn, F):
    class Denoiser(nn.Module):
        def __init__(self):
            super().__init__()
            self.time = mlp(nn, 8, 16, 16, activation="SiLU")
            self.down = nn.Conv2d(3, 8, 3, stride=2, padding=1)
            self.norm = nn.GroupNorm(2, 8)
            self.attention = nn.MultiheadAttention(8, 2, batch_first=True)
            self.up = nn.Conv2d(11, 3, 3, padding="same")
            self.register_buffer("frequencies", t.exp(-math.log(1e4) * t.arange(4) / 4))

        def forward(self, x, steps):
            angles = t.einsum("b,f->bf", steps.float(), self.frequencies)
            scale, shift = self.time(t.cat([angles.sin(), angles.cos()], -1))[
                ..., None, None
            ].chunk(2, 1)
            h = F.silu(self.norm(self.down(x)) * (1 + scale) + shift)
            tokens = h.flatten(2).transpose(1, 2)
            h = h + self.attention(tokens, tokens, tokens)[0].transpose(1, 2).reshape_as(h)
            return self.up(t.cat([F.interpolate(h, scale_factor=2, mode="bilinear"), x], 1))

    model = Denoiser()
    average = copy.deepcopy(model).eval().requires_grad_(False)
    optimizer = t.optim.AdamW(model.parameters(), eps=1e-4)
    schedule = t.optim.lr_scheduler.OneCycleLR(optimizer, 1e-2, total_steps=10)
    signal = t.cumprod(1 - t.linspace(1e-4, 0.02, 100), dim=0)
    for _ in range(4):
        x, steps = t.rand(4, 3, 8, 8) * 2 - 1, t.randint(0, 100, (4,))
        noise, kept = t.randn_like(x), signal[steps].view(-1, 1, 1, 1)
        noisy = kept.sqrt() * x + (1 - kept).sqrt() * noise
        yield descend(optimizer, F.smooth_l1_loss(model(noisy, steps), noise))
        schedule.step()
        for slow, fast in zip(
            average.state_dict().values(), model.state_dict().values(), strict=True
        ):
            slow.mul_(0.9).add_(fast, alpha=0.1)
    with t.inference_mode():
        yield average(noisy, steps).clamp_(-1, 1).abs().mean().item()


def sequence_tagger(t, nn, F):
    def pad(sentences):
        lengths = t.tensor([len(sentence) for sentence in sentences])
        return nn.utils.rnn.pad_sequence(sentences, batch_first=True), lengths

    sentences = [t.randint(1, 20, (int(length),)) for length in t.randint(2, 7, (12,))]
    model = nn.ModuleDict(
        {
            "words": nn.Embedding(20, 6, padding_idx=0),
            "lstm": nn.LSTM(6, 5, 2, batch_first=True, bidirectional=True),
            "tags": nn.Linear(10, 3),
        }
    )
    optimizer = t.optim.SGD(model.parameters(), 0.5, momentum=0.9, nesterov=True)
    for words, lengths in t.utils.data.DataLoader(sentences, 4, True, collate_fn=pad):
        packed = nn.utils.rnn.pack_padded_sequence(
            model["words"](words), lengths, batch_first=True, enforce_sorted=False
        )
        states, _ = nn.utils.rnn.pad_packed_sequence(model["lstm"](packed)[0], batch_first=True)
        scores, tags = model["tags"](states), (words % 3).masked_fill(words == 0, -100)
        yield descend(optimizer, F.cross_entropy(scores.transpose(1, 2), tags, label_smoothing=0.1))
        yield scores.argmax(-1).eq(tags).sum().item()


@pytest.mark.parametrize(
    "program",
    [
        variational_autoencoder,
        physics_informed_fit,
        wasserstein_gan,
        reinforce,
        diffusion,
        sequence_tagger,
    ],
)
def test_program(program):
    def run(t):
        t.manual_seed(0)
        return list(program(t, t.nn, t.nn.functional))

    assert run(trivet) == pytest.approx(run(torch), rel=1e-4)
