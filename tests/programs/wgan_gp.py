"""A conditional Wasserstein GAN with a gradient penalty and a spectrally normalized critic."""

import argparse

import torch
import torch.nn as nn
import torch.nn.functional as F
import torch.optim as optim
from torch import autograd
from torch.autograd import Variable
from torch.backends import cudnn
from torch.nn.utils import spectral_norm

parser = argparse.ArgumentParser()
parser.add_argument("--iterations", type=int, default=3)
parser.add_argument("--batch-size", type=int, default=8)
parser.add_argument("--nz", type=int, default=12)
opt = parser.parse_args()

torch.manual_seed(999)
cudnn.benchmark = True
device = torch.device("cpu")
Tensor = torch.FloatTensor


def weights_init(m):
    classname = m.__class__.__name__
    if classname.find("Conv") != -1:
        nn.init.normal_(m.weight.data, 0.0, 0.2)
    elif classname.find("BatchNorm") != -1:
        m.weight.data.normal_(1.0, 0.02)
        m.bias.data.fill_(0)


class SelfAttention(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.query = nn.Conv2d(channels, channels // 2, 1, bias=False)
        self.key = nn.Conv2d(channels, channels // 2, 1, bias=False)
        self.value = nn.Conv2d(channels, channels, 1, bias=False)
        self.gamma = nn.Parameter(torch.full((1,), 0.1))

    def forward(self, x):
        b, _, h, w = x.size()
        energy = torch.bmm(
            self.query(x).view(b, -1, h * w).permute(0, 2, 1), self.key(x).view(b, -1, h * w)
        )
        out = torch.bmm(self.value(x).view(b, -1, h * w), F.softmax(energy, -1).transpose(1, 2))
        return self.gamma * out.view_as(x) + x


class Generator(nn.Module):
    def __init__(self):
        super().__init__()
        self.label = nn.Embedding(3, opt.nz)
        self.main = nn.Sequential(
            nn.ConvTranspose2d(opt.nz, 16, 4, 1, 0, bias=False),
            nn.BatchNorm2d(16, 0.8),
            nn.ReLU(True),
            nn.Conv2d(16, 32, 3, padding="same", padding_mode="reflect"),
            nn.PixelShuffle(2),
            nn.PReLU(8),
            SelfAttention(8),
            nn.Upsample(scale_factor=2, mode="bilinear", align_corners=False),
            nn.ReflectionPad2d(1),
            nn.Conv2d(8, 1, 3),
            nn.Tanh(),
        )

    def forward(self, z, y):
        return self.main(torch.mul(z, self.label(y))[..., None, None])


class Critic(nn.Module):
    def __init__(self):
        super().__init__()
        self.main = nn.Sequential(
            spectral_norm(nn.Conv2d(1, 8, 4, 2, 1)),
            nn.LeakyReLU(0.2, inplace=True),
            nn.utils.parametrizations.spectral_norm(nn.Conv2d(8, 8, 3, 1, 1, bias=False)),
            nn.InstanceNorm2d(8, affine=True),
            nn.LeakyReLU(0.2, inplace=True),
            nn.AvgPool2d(2),
        )
        self.score = nn.utils.weight_norm(nn.Linear(9, 1))
        self.projection = spectral_norm(nn.Embedding(3, 8))

    def forward(self, x, y):
        h = torch.sum(self.main(x), dim=(2, 3))
        spread = h.std(0, unbiased=False).mean().expand(len(h), 1)
        return self.score(torch.cat((h, spread), 1)) + (self.projection(y) * h).sum(1, keepdim=True)


def real_batch():
    y = torch.LongTensor(opt.batch_size).random_(0, 3)
    rows, columns = torch.meshgrid([torch.linspace(-1, 1, 16)] * 2, indexing="ij")
    rings = torch.cos((y + 1).view(-1, 1, 1, 1) * 3 * torch.hypot(rows, columns))
    return (rings + 0.05 * torch.randn_like(rings)).clamp_(-1, 1), y


def gradient_penalty(real, fake, y):
    alpha = torch.rand(real.size(0), 1, 1, 1, device=device).expand_as(real)
    mixed = torch.lerp(real, fake, alpha).requires_grad_(True)
    scores = critic(mixed, y)
    ones = Variable(Tensor(real.shape[0], 1).fill_(1.0), requires_grad=False)
    gradients = autograd.grad(
        outputs=scores,
        inputs=mixed,
        grad_outputs=ones,
        create_graph=True,
        retain_graph=True,
        only_inputs=True,
    )[0]
    return ((gradients.reshape(len(real), -1).norm(2, dim=1) - 1) ** 2).mean()


generator = Generator().to(device).apply(weights_init)
critic = Critic().to(device)
optimizer_g = optim.Adam(generator.parameters(), lr=1e-4, betas=(0.0, 0.9))
optimizer_d = optim.RMSprop(critic.parameters(), lr=5e-5)
minus_one = torch.tensor(1, dtype=torch.float) * -1

for iteration in range(opt.iterations):
    for p in critic.parameters():
        p.requires_grad = True
    for _ in range(2):
        critic.zero_grad()
        real, y = real_batch()
        fake = generator(Tensor(opt.batch_size, opt.nz).normal_(0, 1), y)
        penalty = gradient_penalty(real.data, fake.data, y)
        loss_d = critic(fake.detach(), y).mean() - critic(real, y).mean() + 10 * penalty
        loss_d.backward()
        optimizer_d.step()
    critic.requires_grad_(False)
    generator.zero_grad()
    score = critic(generator(torch.randn(opt.batch_size, opt.nz), y), y).mean()
    score.backward(minus_one)
    optimizer_g.step()
    print(f"[{iteration}] D {loss_d.item():.4f} G {-score.item():.4f} penalty {penalty.data:.4f}")

print(sorted(critic.state_dict()))
generator.eval()
with torch.no_grad():
    samples = generator(torch.randn(24, opt.nz), torch.arange(3).repeat(8))
    features = F.adaptive_avg_pool2d(samples, 2).flatten(1).double()
    print("mean", features.mean(0).numpy().round(4), f"trace {torch.cov(features.T).trace():.4f}")
    print(f"diversity {F.pdist(samples.flatten(1)).mean():.4f}")
