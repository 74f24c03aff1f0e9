"""The forms in which the tests of layers call an op."""


def last(t, x):
    return x.contiguous(memory_format=t.channels_last if x.dim() == 4 else t.channels_last_3d)


def convolved(t, x):
    """The same values, in the layout that follows a convolution."""
    return t.F.conv2d(x, t.eye(x.shape[1], dtype=x.dtype)[:, :, None, None])


def each(loss, *arguments, **options):
    return [loss(*arguments, reduction=name, **options) for name in ("none", "mean", "sum")]
