"""What a recording cannot show: random choices, resuming, and damaged files."""

import gzip
import struct

import numpy as np
import pytest

import trivet
from trivet.compat.mindspore import dataset as ds
from trivet.compat.mindspore.dataset import _chance, transforms, vision

IMAGES = np.random.RandomState(0).randint(0, 256, (10, 6, 6, 3)).astype(np.uint8)


@pytest.fixture(autouse=True)
def seeded(monkeypatch):
    monkeypatch.setattr(_chance, "seed", 7)


def epochs(dataset, count):
    iterator = dataset.create_tuple_iterator(output_numpy=True)
    return [[row[0].tolist() for row in iterator] for _ in range(count)]


def augmented():
    steps = [vision.RandomCrop(4, 1), vision.RandomHorizontalFlip(), lambda x: vision.CutOut(2)(x)]
    return ds.NumpySlicesDataset(IMAGES).map(steps)


PIPELINES = {
    "batch": lambda: augmented().batch(3),
    "shuffle": lambda: augmented().shuffle(4).batch(3, drop_remainder=True),
    "repeat": lambda: augmented().batch(4).repeat(2),
    "slice": lambda: augmented().skip(2).take(5),
    "split": lambda: augmented().split([0.7, 0.3])[1],
    "concat": lambda: (augmented() + augmented()).batch(7),
}


@pytest.mark.parametrize("name", PIPELINES)
def test_a_resumed_pipeline_gives_the_rows_of_an_unbroken_one(name):
    unbroken = epochs(PIPELINES[name](), 3)
    assert unbroken[0] != unbroken[1]
    size = len(unbroken[0])
    for step in (1, size, size + 2):
        resumed = PIPELINES[name]()
        resumed.set_init_step(step)
        epoch, position = divmod(step, len(resumed))
        assert epochs(resumed, 2) == [unbroken[epoch][position:], unbroken[epoch + 1]]


def test_skipped_rows_are_not_computed():
    seen = []
    dataset = ds.NumpySlicesDataset(np.arange(9)).map(lambda x: seen.append(x) or x).batch(2)
    dataset.set_init_step(100_003)
    assert len(epochs(dataset, 1)[0]) == 2
    assert len(seen) == 3


def test_without_a_seed_each_iterator_has_its_own_order(monkeypatch):
    monkeypatch.setattr(_chance, "seed", None)
    dataset = ds.NumpySlicesDataset(np.arange(50))
    assert epochs(dataset, 1) != epochs(dataset, 1)


def test_the_parts_of_a_shuffled_dataset_never_overlap(monkeypatch):
    monkeypatch.setattr(_chance, "seed", None)
    first, second = ds.NumpySlicesDataset(np.arange(20)).split([15, 5])
    assert sorted(epochs(first, 2)[1] + epochs(second, 1)[0]) == list(range(20))


def test_shuffled_shards_cover_the_dataset():
    shards = [ds.NumpySlicesDataset(np.arange(9), num_shards=3, shard_id=i) for i in range(3)]
    assert sorted(row for shard in shards for row in epochs(shard, 2)[1]) == list(range(9))


def test_an_endless_dataset_can_be_cut():
    dataset = ds.NumpySlicesDataset(np.arange(2), shuffle=False).repeat().take(5)
    assert (len(dataset), *epochs(dataset, 1)) == (5, [0, 1, 0, 1, 0])


def test_a_transform_that_works_in_place_leaves_the_source_alone():
    data = np.ones((2, 3))
    dataset = ds.NumpySlicesDataset(data).map(lambda x: np.add(x, 1, out=x))
    assert epochs(dataset, 2) == [[[2] * 3] * 2] * 2


def test_transforms_are_chosen_and_ordered_at_random():
    def results(transform):
        return set(epochs(ds.NumpySlicesDataset([1] * 40).map(transform), 1)[0])

    steps = [lambda x: x + 1, lambda x: x * 5]
    assert results(transforms.RandomApply(steps)) == {1, 10}
    assert results(transforms.RandomChoice(steps)) == {2, 5}
    assert results(transforms.RandomOrder(steps)) == {6, 10}


def test_erasing_fills_one_rectangle():
    erase = vision.RandomErasing(1.0, scale=(0.25, 0.25), ratio=(1, 1), value=(2, 3))
    assert erase(np.zeros((2, 4, 4))).sum((1, 2)).tolist() == [8, 12]


def test_colour_adjustments():
    image = np.uint8([[[200, 100, 0], [50, 50, 50]]])

    def adjusted(**ranges):
        return vision.RandomColorAdjust(**ranges)(image)[0].tolist()

    assert adjusted(hue=(1 / 3, 1 / 3)) == [[0, 200, 100], [50, 50, 50]]
    assert adjusted(saturation=(0, 0)) == [[118] * 3, [50] * 3]
    assert adjusted(contrast=(0, 0)) == [[84] * 3] * 2


def test_transforms_stay_on_the_host_whatever_the_default_device():
    with trivet.device("meta"):
        turned = vision.RandomRotation((180, 180))(IMAGES[0])
        halved = vision.Resize(3, vision.Inter.NEAREST)(IMAGES[0])
    assert (turned == IMAGES[0, ::-1, ::-1]).all()
    assert (halved == IMAGES[0, ::2, ::2]).all()


IDX_IMAGES = struct.pack(">4I", 2051, 2, 2, 2) + bytes(range(8))
IDX_LABELS = struct.pack(">2I", 2049, 2) + bytes(2)


def test_mnist_is_read_as_it_is_downloaded(tmp_path):
    (tmp_path / "t10k-images-idx3-ubyte.gz").write_bytes(gzip.compress(IDX_IMAGES))
    (tmp_path / "t10k-labels-idx1-ubyte.gz").write_bytes(gzip.compress(IDX_LABELS))
    (images,) = epochs(ds.MnistDataset(tmp_path, shuffle=False), 1)
    assert np.ravel(images).tolist() == list(range(8))


@pytest.mark.parametrize(
    ("images", "labels", "message"),
    [
        (b"", IDX_LABELS, "not an IDX file"),
        (IDX_LABELS, IDX_LABELS, "not an IDX file"),
        (IDX_IMAGES[:-1], IDX_LABELS, "states the sizes"),
        (IDX_IMAGES, struct.pack(">2I", 2049, 0), "2 images for 0 labels"),
        (IDX_IMAGES, None, "labels-idx1-ubyte is missing"),
    ],
)
def test_damaged_mnist_files_are_named(tmp_path, images, labels, message):
    (tmp_path / "train-images-idx3-ubyte").write_bytes(images)
    if labels is not None:
        (tmp_path / "train-labels-idx1-ubyte").write_bytes(labels)
    with pytest.raises(RuntimeError, match=message):
        ds.MnistDataset(tmp_path)


def test_cifar_needs_whole_records_of_the_binary_release(tmp_path):
    (tmp_path / "data_batch_1").write_bytes(bytes(3073))
    with pytest.raises(RuntimeError, match=r"has no file data_batch\*.bin"):
        ds.Cifar10Dataset(tmp_path)
    (tmp_path / "data_batch_1.bin").write_bytes(bytes(3000))
    with pytest.raises(RuntimeError, match="records of 3073 bytes"):
        ds.Cifar10Dataset(tmp_path)


def test_cifar_100_has_two_labels(tmp_path):
    (tmp_path / "test.bin").write_bytes(bytes([3, 71]) + bytes(3072))
    row = next(ds.Cifar100Dataset(tmp_path).create_dict_iterator())
    assert (row["image"].shape, row["coarse_label"], row["fine_label"]) == ((32, 32, 3), 3, 71)


def test_a_stray_file_among_the_images_is_named(tmp_path):
    (tmp_path / "cats").mkdir()
    (tmp_path / "cats/.DS_Store").write_bytes(bytes(8))
    with pytest.raises(RuntimeError, match=r"cats/\.DS_Store is no image; `extensions`"):
        list(ds.ImageFolderDataset(str(tmp_path), decode=True))


def test_batch_pads_and_orders_as_in_old_releases():
    rows = ds.GeneratorDataset([(np.ones(1), 1), (np.ones(2), 2)], ["x", "n"], shuffle=False)
    batches = rows.batch(2, pad_info={"x": ([3], 9)}, column_order=["n", "x"])
    assert [each.tolist() for each in next(iter(batches))] == [[1, 2], [[1, 9, 9], [1, 1, 9]]]


def test_text_files_are_mixed_as_asked(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.txt").write_text("".join(f"{name}{i}\n" for i in range(9)))

    def files_and_lines(shuffle):
        rows = [str(x) for (x,) in ds.TextFileDataset(tmp_path / "*.txt", shuffle=shuffle)]
        assert len(set(rows)) == 18
        return "".join(row[0] for row in rows), "".join(row[1] for row in rows)

    files, lines = files_and_lines(False)
    assert (files, lines) == ("a" * 9 + "b" * 9, "012345678" * 2)
    assert files_and_lines(ds.Shuffle.FILES) in ((files, lines), (files[::-1], lines))
    within, mixed = files_and_lines(ds.Shuffle.INFILE), files_and_lines(True)
    assert within[0] == files and within[1] != lines
    assert mixed[0] not in (files, files[::-1])
