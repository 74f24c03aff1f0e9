"""Transcribes tones: a spectrogram, a Fourier layer, convolutions, an LSTM and the CTC loss."""

import numpy as np
import torch
import torch.nn as nn
import torch.nn.functional as F
from torch.utils import data

RATE, N_FFT, HOP, BANDS = 800, 32, 16, 8
ALPHABET = "_abc"


class Tones(data.IterableDataset):
    def __init__(self, count):
        self.count = count

    def __iter__(self):
        assert data.get_worker_info() is None
        rng = np.random.default_rng(3)
        for _ in range(self.count):
            text = rng.integers(1, 4, size=rng.integers(2, 4))
            wave = np.concatenate([np.sin(2 * np.pi * 90 * c * np.arange(96) / RATE) for c in text])
            pcm = (wave * 20000 + rng.normal(0, 2000, wave.shape)).astype(np.int16)
            yield torch.from_numpy(pcm).float() / torch.iinfo(torch.int16).max, text


def collate_fn(batch):
    waves = nn.utils.rnn.pad_sequence([wave for wave, _ in batch], batch_first=True)
    frames = torch.IntTensor([wave.size(-1) // HOP + 1 for wave, _ in batch])
    texts = torch.cat([torch.tensor(text, dtype=torch.int32) for _, text in batch])
    return waves, frames, texts, torch.IntTensor([len(text) for _, text in batch])


class LogMel(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("window", torch.hann_window(N_FFT))
        edges = 700 * torch.expm1(torch.linspace(0, np.log1p(RATE / 2 / 700), BANDS + 2))
        slopes = edges.unsqueeze(0) - torch.fft.rfftfreq(N_FFT, 1 / RATE).unsqueeze(1)
        down, up = -slopes[:, :-2] / edges.diff()[:-1], slopes[:, 2:] / edges.diff()[1:]
        self.register_buffer("bank", torch.max(torch.zeros(1), torch.min(down, up)))

    def forward(self, wave):
        emphasis = torch.tensor([[[-0.97, 1.0]]])
        wave = F.conv1d(F.pad(wave.unsqueeze(1), (1, 0), "replicate"), emphasis).squeeze(1)
        spec = torch.stft(wave, N_FFT, HOP, window=self.window, return_complex=True)
        mel = torch.matmul(spec.abs().pow(2.0).transpose(-1, -2), self.bank).transpose(-1, -2)
        mel = torch.clamp(mel, min=1e-3).log10()
        if self.training:
            start = torch.randint(0, BANDS, ()).item()
            mel.narrow(1, start, 1).zero_()
        return mel


class SpectralConv1d(nn.Module):
    def __init__(self, channels, modes):
        super().__init__()
        self.modes = modes
        weights = torch.rand(channels, channels, modes, dtype=torch.cfloat) / channels**2
        self.weights = nn.Parameter(weights)

    def forward(self, x):
        x_ft = torch.fft.rfft(x)
        out_ft = torch.zeros(*x.shape[:2], x.size(-1) // 2 + 1, device=x.device, dtype=torch.cfloat)
        out_ft[:, :, : self.modes] = torch.einsum(
            "bix,iox->box", x_ft[:, :, : self.modes], self.weights
        )
        return x + torch.fft.irfft(out_ft, n=x.size(-1))


class Recognizer(nn.Module):
    def __init__(self):
        super().__init__()
        self.features = LogMel()
        self.convolutions = nn.Sequential(
            nn.InstanceNorm1d(BANDS),
            SpectralConv1d(BANDS, 4),
            nn.ConstantPad1d((4, 0), 0.0),
            nn.Conv1d(BANDS, 16, 3, dilation=2, groups=BANDS, bias=False),
            nn.BatchNorm1d(16),
            nn.Hardtanh(0, 20, inplace=True),
            nn.MaxPool1d(2, ceil_mode=True),
        )
        self.lstm = nn.LSTM(16, 12, batch_first=True, bidirectional=True, proj_size=6)
        self.classifier = nn.Sequential(nn.RMSNorm(12), nn.Linear(12, 4), nn.LogSoftmax(dim=2))

    def forward(self, wave):
        x, _ = self.lstm(self.convolutions(self.features(wave)).transpose(1, 2).contiguous())
        return self.classifier(x).transpose(0, 1)


def main():
    torch.random.manual_seed(0)
    model = Recognizer()
    criterion = nn.CTCLoss(blank=0, zero_infinity=True)
    optimizer = torch.optim.Adam(model.parameters(), 1e-2)
    scheduler = torch.optim.lr_scheduler.CosineAnnealingWarmRestarts(optimizer, T_0=3)
    loader = data.DataLoader(Tones(20), batch_size=4, collate_fn=collate_fn)
    for waves, frames, texts, text_lengths in loader:
        loss = criterion(model(waves), texts, (frames + 1) // 2, text_lengths)
        optimizer.zero_grad()
        loss.backward()
        norm = nn.utils.clip_grad_norm_(model.parameters(), 400)
        optimizer.step()
        scheduler.step()
        print(f"loss {loss.item():.4f}\tgradient {norm.item():.4f}")

    model.eval()
    with torch.no_grad():
        for path in model(waves).argmax(dim=-1).t():
            print("heard", "".join(ALPHABET[i] for i in torch.unique_consecutive(path) if i != 0))
    print("filter", model.convolutions[1].weights.detach()[0, 0, 1:])

    wave, window = waves[0, :192], torch.hamming_window(N_FFT)
    spec = torch.stft(wave, n_fft=N_FFT, hop_length=8, window=window, return_complex=True)
    gated = torch.polar((spec.abs() - spec.abs().median()).relu(), spec.angle())
    clean = torch.istft(gated, N_FFT, 8, window=window, length=len(wave))
    print(f"SNR {10 * torch.log10(wave.square().sum() / torch.dist(wave, clean) ** 2):.3f} dB")
    print("energy", wave.unfold(0, 64, 32).pow(2).mean(-1).sqrt())
    print("crossings", torch.count_nonzero(torch.signbit(wave).diff()))
    print("levels", torch.bucketize(wave[:8], torch.linspace(-1, 1, 7)))
    print("resampled", F.interpolate(wave[None, None], scale_factor=0.03, mode="linear"))


if __name__ == "__main__":
    main()
