"""The short-time Fourier transform and its inverse."""

from __future__ import annotations

from .. import _C, fft
from .._autocast import in_float32
from .._python_ops import python_op
from .._tensor import Tensor

# Below this the squared windows are taken not to cover a sample.
_LEAST_COVER = 1e-11


def _require(condition: object, name: str, message: str) -> None:
    if not condition:
        raise RuntimeError(f"{name}: {message}")


def _framing(
    name: str, like: Tensor, n_fft: int, hop: int | None, length: int | None, window: Tensor | None
) -> tuple[int, int, Tensor]:
    """The hop, the window's own length, and the window in the middle of a frame."""
    hop, length = n_fft // 4 if hop is None else hop, n_fft if length is None else length
    _require(
        hop > 0 and 0 < length <= n_fft,
        name,
        f"hop_length must be positive and win_length from 1 to {n_fft}, got {hop} and {length}",
    )
    window = like.real.new_ones(length) if window is None else window
    shape = list(window.shape)
    _require(shape == [length], name, f"the window must have shape [{length}], got {shape}")
    before = (n_fft - length) // 2
    return hop, length, _C.constant_pad_nd(window, (before, n_fft - length - before))


@python_op
@in_float32
def stft(
    input: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    pad_mode: str = "reflect",
    normalized: bool = False,
    onesided: bool | None = None,
    return_complex: bool | None = None,
    align_to_window: bool | None = None,
) -> Tensor:
    _require(
        input.ndim in (1, 2) and (input.is_floating_point() or input.is_complex()),
        "stft",
        f"expected floating-point signals in 1 or 2 dims, got {input.dtype} {list(input.shape)}",
    )
    _require(align_to_window is None or not center, "stft", "align_to_window needs center=False")
    hop, length, window = _framing("stft", input, n_fft, hop_length, win_length, window)
    is_complex = input.is_complex() or window.is_complex()
    _require(is_complex or return_complex is not None, "stft", "a real input needs return_complex")
    _require(not (is_complex and onesided), "stft", "a complex signal has no one-sided spectrum")
    if center:
        input = _C.nn.pad(input.unsqueeze(-2), [n_fft // 2] * 2, pad_mode).squeeze(-2)
    elif align_to_window:
        input = _C.constant_pad_nd(input, [(n_fft - length) // 2] * 2)
    samples = input.shape[-1]
    _require(n_fft <= samples, "stft", f"n_fft must be at most the {samples} samples, got {n_fft}")
    transform = fft.fft if is_complex or onesided is False else fft.rfft
    frames = input.unfold(-1, n_fft, hop) * window
    spectra = transform(frames, norm="ortho" if normalized else None).mT
    return _C.view_as_real(spectra) if return_complex is False else spectra


def _overlap_add(frames: Tensor, hop: int) -> Tensor:
    count, size = frames.shape[-2:]
    total = size + hop * (count - 1)
    positions = _C.arange(total, device=frames.device).unfold(0, size, hop).flatten()
    return frames.new_zeros(*frames.shape[:-2], total).index_add_(-1, positions, frames.flatten(-2))


@python_op
def istft(
    input: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    normalized: bool = False,
    onesided: bool | None = None,
    length: int | None = None,
    return_complex: bool = False,
) -> Tensor:
    _require(
        input.is_complex() and input.ndim in (2, 3) and input.numel() > 0,
        "istft",
        f"expected complex spectra in 2 or 3 dims, got {input.dtype} {list(input.shape)}",
    )
    hop, covered, window = _framing("istft", input, n_fft, hop_length, win_length, window)
    _require(hop <= covered, "istft", f"hop_length must be at most {covered}, got {hop}")
    frequencies, count = input.shape[-2:]
    onesided = frequencies != n_fft if onesided is None else onesided
    expected = n_fft // 2 + 1 if onesided else n_fft
    _require(
        frequencies == expected, "istft", f"expected {expected} frequencies, got {frequencies}"
    )
    _require(not (return_complex and onesided), "istft", "a one-sided spectrum is of a real signal")
    _require(return_complex or not window.is_complex(), "istft", "this window needs return_complex")
    transform = fft.ifft if return_complex else fft.irfft
    frames = transform(input.mT, n_fft, norm="ortho" if normalized else None)
    start = n_fft // 2 if center else 0
    kept = slice(start, (-start or None) if length is None else start + length)
    cover = _overlap_add(window.square().expand(count, -1), hop)[kept]
    is_covered = cover.is_meta or _C.read_for_op("istft", bool, (cover.abs() >= _LEAST_COVER).all())
    _require(is_covered, "istft", "the windows must overlap so that they cover every sample")
    signal = _overlap_add(frames * window, hop)[..., kept] / cover
    return signal if length is None else _C.constant_pad_nd(signal, (0, length - signal.shape[-1]))
