from ..notation import N, error, floats, ints, op

LINE, IMAGE, VOLUME = floats(2, 2, 7), floats(2, 3, 5, 8), floats(2, 2, 3, 4, 5)
BATCH = floats(N, 3, 5, 8)
BYTES = ints(2, 3, 5, 8, low=0, high=256, dtype="uint8")
PHOTO = ints(1, 3, 21, 30, low=0, high=256, dtype="uint8")


def channels_last(t, x):
    return x.contiguous(memory_format=t.channels_last)


CASES = [
    op(lambda t, x: t.F.interpolate(x, scale_factor=2), BATCH),
    op(lambda t, x: t.F.interpolate(x, scale_factor=(3, 1)), IMAGE),
    op(lambda t, x: t.F.interpolate(x, scale_factor=1), IMAGE),
    op(lambda t, x: t.F.interpolate(x, scale_factor=1.7), LINE),
    op(lambda t, x: t.F.interpolate(x, (11, 3)), IMAGE),
    op(lambda t, x: t.F.interpolate(x, 6), VOLUME),
    op(lambda t, x: t.F.interpolate(x, 9), BYTES),
    op(lambda t, x: t.F.interpolate(channels_last(t, x), scale_factor=2), IMAGE),
    op(lambda t, x: t.F.interpolate(x, (11, 3), mode="nearest-exact"), IMAGE),
    op(lambda t, x: t.F.interpolate(x, (2, 3), mode="area"), IMAGE),
    op(lambda t, x: t.F.interpolate(x, scale_factor=0.5, mode="area"), LINE),
    op(lambda t, x: t.F.interpolate(x, 12, mode="linear"), LINE),
    op(lambda t, x: t.F.interpolate(x, 1, mode="linear", align_corners=True), LINE),
    op(lambda t, x: t.F.interpolate(x, scale_factor=1.1, mode="linear"), LINE),
    op(lambda t, x: t.F.interpolate(x, scale_factor=2, mode="bilinear"), IMAGE),
    op(lambda t, x: t.F.interpolate(x, None, 2, "bilinear", align_corners=True), BATCH),
    op(lambda t, x: t.F.interpolate(x, scale_factor=(1.7, 0.45), mode="bilinear"), IMAGE),
    op(lambda t, x: t.F.interpolate(x, None, 1.7, "bilinear", recompute_scale_factor=True), IMAGE),
    op(lambda t, x: t.F.interpolate(x, 4, mode="bilinear"), floats(2, 2, 1, 1)),
    op(lambda t, x: t.F.interpolate(x, 9, mode="bilinear"), floats(2, 2, 4, 5, dtype="bfloat16")),
    op(lambda t, x: t.F.interpolate(channels_last(t, x), 9, mode="bilinear"), BATCH),
    op(lambda t, x: t.F.interpolate(x, scale_factor=2, mode="bilinear"), BYTES),
    op(lambda t, x: t.F.interpolate(x, (5, 3, 9), mode="trilinear"), VOLUME),
    op(lambda t, x: t.F.interpolate(x, (9, 5), mode="bicubic"), IMAGE),
    op(lambda t, x: t.F.interpolate(x, (9, 5), mode="bicubic", align_corners=True), IMAGE),
    op(lambda t, x: t.F.interpolate(x, scale_factor=1.19, mode="bicubic"), IMAGE),
    op(lambda t, x: t.F.interpolate(x, (9, 3), mode="bilinear", antialias=True), IMAGE),
    op(lambda t, x: t.F.interpolate(x, (2, 3), None, "bilinear", True, antialias=True), IMAGE),
    op(lambda t, x: t.F.interpolate(x, (9, 3), mode="bicubic", antialias=True), BATCH),
    op(lambda t, x: t.F.interpolate(x, None, 0.3, "bicubic", antialias=True), floats(2, 2, 21, 30)),
    op(lambda t, x: t.F.interpolate(x, (9, 3), mode="lanczos", antialias=True), IMAGE),
    op(lambda t, x: t.F.interpolate(x, (13, 7), mode="bilinear"), PHOTO),
    op(lambda t, x: t.F.interpolate(x, (33, 47), mode="bicubic"), PHOTO),
    op(lambda t, x: t.F.interpolate(x, (13, 47), mode="bilinear", antialias=True), PHOTO),
    op(lambda t, x: t.F.interpolate(x, (13, 17), mode="bicubic", antialias=True), PHOTO),
    op(lambda t, x: t.F.interpolate(x, (33, 17), mode="lanczos", antialias=True), PHOTO),
    op(lambda t, x: t.F.interpolate(x.to("meta"), 9, mode="bicubic").shape, floats(2, 2, 4, 5)),
    op(lambda t, x: t.F.upsample_bilinear(x, 7), IMAGE),
    op(lambda t, x: t.F.upsample_nearest(x, scale_factor=2), BATCH),
    error(lambda t, x: t.F.interpolate(x), IMAGE),
    error(lambda t, x: t.F.interpolate(x, 2, 2), IMAGE),
    error(lambda t, x: t.F.interpolate(x, (2,)), IMAGE),
    error(lambda t, x: t.F.interpolate(x, (2.0, 2.0)), IMAGE),
    error(lambda t, x: t.F.interpolate(x, 0), IMAGE),
    error(lambda t, x: t.F.interpolate(x, scale_factor=-1), IMAGE),
    error(lambda t, x: t.F.interpolate(x, 2**40), IMAGE),
    error(lambda t, x: t.F.interpolate(x, 2, align_corners=True), IMAGE),
    error(lambda t, x: t.F.interpolate(x, 2, antialias=True), IMAGE),
    error(lambda t, x: t.F.interpolate(x, 2, recompute_scale_factor=True), IMAGE),
    error(lambda t, x: t.F.interpolate(x, 2, mode="linear"), IMAGE),
    error(lambda t, x: t.F.interpolate(x, 2, mode="best"), IMAGE),
    error(lambda t, x: t.F.interpolate(x, 2, mode="lanczos"), IMAGE),
    error(lambda t, x: t.F.interpolate(x, 2, None, "lanczos", True, antialias=True), IMAGE),
    error(lambda t, x: t.F.interpolate(x, 2), floats(3, 4)),
    error(lambda t, x: t.F.interpolate(x, 2), ints(1, 1, 3, 4)),
]
