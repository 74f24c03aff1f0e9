"""A denoising diffusion model: a small U-Net, averaged weights, a checkpoint and DDIM sampling."""

import copy
import io
import itertools
import math
from dataclasses import dataclass
from functools import partial

import torch
import torch.nn.functional as F
from torch import einsum, nn
from torch.optim.lr_scheduler import CosineAnnealingLR, LinearLR, SequentialLR
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from torch.utils.checkpoint import checkpoint
from torch.utils.data import DataLoader, Dataset


@dataclass
class Config:
    size: int = 8
    width: int = 8
    timesteps: int = 50
    steps: int = 5


class Squares(Dataset):
    def __init__(self, size):
        self.image = F.pad(torch.ones(1, 3, 2), (1, size - 3, 1, size - 4))

    def __len__(self):
        return 16

    def __getitem__(self, index):
        image = torch.rot90(self.image.roll(divmod(index, 4), (1, 2)), index % 4, [1, 2])
        if torch.rand(1) < 0.5:
            image = image.flip(-1)
        return {"image": image * 2 - 1, "label": index % 2}


def cycle(loader):
    while True:
        yield from loader


def extract(a, t, shape):
    return a.gather(-1, t).reshape(t.shape[0], *((1,) * (len(shape) - 1)))


class StandardizedConv(nn.Conv2d):
    def forward(self, x):
        var, mean = torch.var_mean(self.weight, dim=(1, 2, 3), keepdim=True, unbiased=False)
        return self._conv_forward(x, (self.weight - mean) * (var + 1e-5).rsqrt(), self.bias)


class Block(nn.Module):
    def __init__(self, dim, dim_out, *, time_dim):
        super().__init__()
        self.mlp = nn.Sequential(nn.SiLU(), nn.Linear(time_dim, dim_out * 2))
        self.conv = StandardizedConv(dim, dim_out, 3, padding=1)
        self.norm = nn.GroupNorm(2, dim_out)
        self.skip = nn.Conv2d(dim, dim_out, 1) if dim != dim_out else nn.Identity()

    def forward(self, x, time):
        scale, shift = self.mlp(time)[:, :, None, None].chunk(2, dim=1)
        h = torch.addcmul(shift, self.norm(self.conv(x)), scale + 1)
        return F.mish(h) + self.skip(x)


class Attention(nn.Module):
    def __init__(self, dim):
        super().__init__()
        self.qkv = nn.Conv2d(dim, dim * 3, 1, bias=False)
        self.out = nn.Parameter(nn.init.trunc_normal_(torch.empty(dim, dim), std=0.02))

    def forward(self, x):
        qkv = self.qkv(F.normalize(x, dim=1)).flatten(2).unflatten(1, (3, 2, -1))
        q, k, v = qkv.movedim(-1, -2).unbind(1)
        h = F.scaled_dot_product_attention(q, k, v).mT.reshape_as(x)
        return x + einsum("b c h w, c d -> b d h w", h, self.out)


class UNet(nn.Module):
    def __init__(self, dim):
        super().__init__()
        block = partial(Block, time_dim=dim)
        frequencies = torch.logspace(0, -3, dim // 2)
        self.register_buffer("frequencies", frequencies, persistent=False)
        self.classes = nn.Embedding(3, dim, padding_idx=2)
        self.first = block(1, dim)
        self.down = nn.Sequential(nn.PixelUnshuffle(2), nn.Conv2d(dim * 4, dim, 1))
        self.middle = nn.ModuleList([block(dim, dim), Attention(dim)])
        self.last = block(dim * 2, dim)
        self.head = nn.Conv2d(dim, 1, 1)

    def forward(self, x, t, label):
        angles = torch.outer(t.float(), self.frequencies)
        time = torch.hstack((angles.sin(), angles.cos())) + self.classes(label)
        skip = self.first(x, time)
        block, attention = self.middle
        h = attention(checkpoint(block, self.down(skip), time, use_reentrant=False))
        h = F.interpolate(h, size=skip.shape[-2:], mode="nearest-exact")
        return self.head(self.last(torch.concat([h, skip], dim=1), time))


class Diffusion(nn.Module):
    def __init__(self, model, timesteps):
        super().__init__()
        self.model, self.timesteps = model, timesteps
        t = torch.linspace(0, 1, timesteps + 1, dtype=torch.float64)
        curve = torch.cos((t + 0.008) / 1.008 * math.pi / 2) ** 2
        betas = torch.clip(1 - curve[1:] / curve[:-1], 0, 0.5)
        self.register_buffer("alphas", torch.cumprod(1.0 - betas, axis=0).to(torch.float32))

    def forward(self, image, label):
        t = torch.randint(0, self.timesteps, (len(image),), device=image.device).long()
        label = label.masked_fill(torch.zeros(len(label)).uniform_(0, 1) < 0.2, 2)
        noise, a = torch.randn_like(image), extract(self.alphas, t, image.shape)
        predicted = self.model(a.sqrt() * image + (1 - a).sqrt() * noise, t, label)
        snr = a / (1 - a)
        return (F.huber_loss(predicted, noise, reduction="none") * snr.clamp(max=5) / snr).mean()

    @torch.inference_mode()
    def sample(self, shape, generator):
        x = torch.randn(shape, generator=generator)
        times = torch.linspace(0, self.timesteps - 10, steps=4).int().flip(0).tolist()
        for now, then in itertools.pairwise(times):
            t = x.new_full((shape[0],), now, dtype=torch.long)
            guided = self.model(x, t, torch.ones_like(t))
            noise = self.model(x, t, torch.full_like(t, 2)).lerp(guided, 2.0)
            start = (x - (1 - self.alphas[now]).sqrt() * noise) / self.alphas[now].sqrt()
            limit = torch.quantile(start.flatten(1).abs(), 0.95, dim=-1).clamp_(min=1.0)
            limit = limit.view(-1, 1, 1, 1)
            start = start.clamp(-limit, limit) / limit
            x = self.alphas[then] ** 0.5 * start + (1 - self.alphas[then]) ** 0.5 * noise
        return x


def main(config):
    torch.manual_seed(0)
    diffusion = Diffusion(UNet(config.width), config.timesteps)
    ema = AveragedModel(diffusion, multi_avg_fn=get_ema_multi_avg_fn(0.9), use_buffers=True)
    optimizer = torch.optim.AdamW(diffusion.parameters(), lr=2e-3, betas=(0.9, 0.99), eps=1e-6)
    schedule = SequentialLR(
        optimizer, [LinearLR(optimizer, 0.1, total_iters=2), CosineAnnealingLR(optimizer, 4)], [2]
    )
    scaler = torch.amp.GradScaler("cpu", enabled=False)
    batches = cycle(DataLoader(Squares(config.size), batch_size=6, shuffle=True, drop_last=True))
    print("parameters", sum(p.numel() for p in diffusion.parameters() if p.requires_grad))
    for step in range(config.steps):
        with torch.autocast("cpu", enabled=False):
            loss = diffusion(**next(batches))
        scaler.scale(loss).backward()
        scaler.unscale_(optimizer)
        norm = nn.utils.clip_grad_norm_(diffusion.parameters(), 1.0)
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad(set_to_none=True)
        schedule.step()
        ema.update_parameters(diffusion)
        print(f"step {step} loss {loss:.4f} norm {norm:.4f} lr {schedule.get_last_lr()[0]:.5f}")

    file = io.BytesIO()
    state = {"ema": ema.module.state_dict(), "optimizer": optimizer.state_dict()}
    torch.save({**state, "scaler": scaler.state_dict(), "rng": torch.get_rng_state()}, file)
    file.seek(0)
    saved = torch.load(file, map_location="cpu", weights_only=True)
    restored = copy.deepcopy(diffusion).eval()
    print(restored.load_state_dict(saved["ema"]))
    optimizer.load_state_dict(saved["optimizer"])
    torch.set_rng_state(saved["rng"])
    images = restored.sample((3, 1, config.size, config.size), torch.Generator().manual_seed(1))
    low, high = torch.aminmax(images)
    print(f"samples {images.shape} from {low:.4f} to {high:.4f}, deviation {images.std():.4f}")


if __name__ == "__main__":
    main(Config())
