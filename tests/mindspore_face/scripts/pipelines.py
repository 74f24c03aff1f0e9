"""mindspore.dataset: sources, stages, iterators and transforms."""

# ruff: noqa: F401

import atexit
import shutil
import struct
import tempfile
from pathlib import Path

import mindspore as ms
import mindspore.dataset as ds
import numpy as np
from mindspore.dataset import text, transforms, vision
from mindspore.dataset.vision import Border, Inter
from reporting import raised, report

FOLDER = Path(tempfile.mkdtemp())
atexit.register(shutil.rmtree, FOLDER)


def pixels(*shape):
    return np.random.RandomState(shape).randint(0, 256, shape).astype(np.uint8)


def cifar(**options):
    # MindSpore reads 10,000 records from every file.
    for number, name in enumerate(["data_batch_1.bin", "test_batch.bin"]):
        if not (FOLDER / name).exists():
            records = np.resize(pixels(7 + number, 3073), (10000, 3073))
            records[:, 0] %= 10
            records.tofile(FOLDER / name)
    return ds.Cifar10Dataset(str(FOLDER), **options)


def mnist(**options):
    for prefix, count in [("train", 3), ("t10k", 2)]:
        images = struct.pack(">4I", 2051, count, 28, 28) + pixels(count, 28, 28).tobytes()
        labels = struct.pack(">2I", 2049, count) + bytes(range(count, 2 * count))
        (FOLDER / f"{prefix}-images-idx3-ubyte").write_bytes(images)
        (FOLDER / f"{prefix}-labels-idx1-ubyte").write_bytes(labels)
    return ds.MnistDataset(str(FOLDER), **options)


def written(name, content):
    (FOLDER / name).write_text(content)
    return str(FOLDER / name)


def csv(*args, content='y,x,z\n1,2.5,"p,q"\n\n3,4,r\n', **options):
    dataset = ds.CSVDataset(written("a.csv", content), *args, shuffle=False, **options)
    return list(dataset.create_dict_iterator(num_epochs=1, output_numpy=True))


def lines(**options):
    path = written("a.txt", "one two\n\n three \nfour\n4")
    return [
        str(x) for (x,) in ds.TextFileDataset(path, **options).create_tuple_iterator(None, 1, True)
    ]


def bucketed(*args, **options):
    rows = generated(lambda: ((np.arange(n) + 1, n) for n in (1, 4, 2, 5, 3, 7, 1)), ["x", "n"])
    return values(rows.bucket_batch_by_length(["x"], *args, **options))


def counting(count=5, name="x", **options):
    return ds.NumpySlicesDataset(np.arange(count), [name], **(options or {"shuffle": False}))


def table():
    return ds.NumpySlicesDataset({"a": [1, 2], "b": [0.5, 1.5], "c": [[1], [2]]}, shuffle=False)


def generated(source, names="x", **options):
    return ds.GeneratorDataset(source, names, python_multiprocessing=False, **options)


def pairs():
    return ((np.full(2, i, np.float32), i) for i in range(3))


class Squares:
    def __len__(self):
        return 4

    def __getitem__(self, index):
        return [index, index**2]


class Backwards(ds.Sampler):
    def __iter__(self):
        return iter(range(self.dataset_size - 1, -1, -1))


def values(dataset):
    rows = dataset if hasattr(dataset, "__next__") else dataset.create_tuple_iterator(num_epochs=1)
    return [row[0].tolist() for row in rows]


def rows(dataset):
    return dataset.get_col_names(), list(dataset), len(dataset)


def two_epochs(dataset, step=0):
    dataset.set_init_step(step)
    iterator = dataset.create_tuple_iterator(num_epochs=3)
    return values(iterator), values(iterator)


def seeded_orders():
    ms.set_seed(4)
    dataset = counting(20, shuffle=True)
    first, second = two_epochs(dataset)
    return ds.config.get_seed(), sorted(first), first == second, first == values(dataset)


def sentences():
    source = generated(["to be or", "not to be"], "text", shuffle=False)
    tokens = source.map(text.PythonTokenizer(str.split))
    vocab = text.Vocab.from_dataset(tokens, special_tokens=["<pad>"])
    numbered = tokens.map([text.Lookup(vocab), transforms.PadEnd([4], 0)])
    return values(source), values(tokens), sorted(vocab.vocab().items()), list(numbered)


def ragged():
    return generated(lambda: (np.arange(length) for length in (1, 3, 2)))


def photos():
    for side, name in enumerate(["dog", "cat"], 2):
        (FOLDER / "photos" / name).mkdir(parents=True, exist_ok=True)
        vision.ToPIL()(pixels(side * 2, 4, 3)).save(FOLDER / "photos" / name / "0.png")
    return str(FOLDER / "photos")


def outcomes(transform, image):
    ms.set_seed(1)
    images = ds.NumpySlicesDataset(np.stack([image] * 60)).map(transform)
    return sorted({tuple(np.ravel(each).tolist()) for each in values(images)})


CASES = """
rows(generated(pairs, ["x", "y"])), rows(generated(Squares(), ["n", "square"], shuffle=False))
rows(generated([1.5, 2.5], shuffle=False)), len(generated(pairs, ["x", "y"], num_samples=2))
rows(generated(lambda: [({"k": np.ones(2)},), ({"k": np.zeros(2)},)]))[1]
rows(table()), rows(ds.NumpySlicesDataset((np.eye(2), [3, 4]), shuffle=False))
values(counting(5, num_shards=2, shard_id=1, shuffle=False)), values(counting(sampler=[3, 1]))
values(counting(sampler=ds.SequentialSampler(1, 2))), values(counting(sampler=Backwards()))
sorted(values(counting(sampler=ds.SubsetRandomSampler([4, 0])))), len(counting(num_samples=3))
values(counting(3, sampler=ds.WeightedRandomSampler([0, 1.0, 0], 2))), seeded_orders()
values(counting().batch(2)), len(counting().batch(2)), values(counting().batch(2, True))
values(counting(6).batch(lambda info: info.get_batch_num() + 1)), counting().batch(2).get_batch_size()
rows(table().batch(2, per_batch_map=lambda a, info: ([x * 2 for x in a],), input_columns=["a"]))
values(counting(2).repeat(2)), values(counting().skip(1).take(2)), len(counting().skip(4).take(2))
values(counting(2).repeat(3).take(5)), values(counting().filter(lambda x: bool(x % 2)))
sorted(values(counting().shuffle(3))), values(counting(2) + counting(1)), len(counting(2).repeat(3))
rows(ds.zip((counting(3), counting(2, "y")))), rows(table().project(["c", "a"]).rename("a", "z"))
[values(part) for part in counting().split([0.6, 0.4], False)], [len(p) for p in counting().split([1, 4])]
rows(table().map(lambda a: a + 1)), rows(table().map([lambda b: b * 2, lambda b: b + 1], "b", "d"))
rows(table().map(lambda b: (b, -b), "b", ["d", "e"])), rows(table().map(lambda a, c: a * c, ["a", "c"], "p"))
rows(table().map(lambda c, a: (a, c), ["c", "a"])), table().output_shapes(), list(map(str, table().output_types()))
next(table().create_dict_iterator()), next(table().create_tuple_iterator(["b"], output_numpy=True))
two_epochs(counting(3)), two_epochs(counting().batch(2), step=4), type(next(iter(table()))).__name__
raised(lambda: list(generated(pairs))), raised(lambda: list(table().map(abs, "nothing")))
raised(lambda: list(generated(lambda: [np.ones(1), np.ones(2)]).batch(2))), raised(counting().batch, 0)
raised(ds.MnistDataset, "nowhere"), raised(counting, num_shards=2), raised(counting().shuffle, 1)
rows(cifar(usage="test", shuffle=False, num_samples=2)), len(cifar()), len(cifar(usage="train"))
rows(mnist(shuffle=False).batch(5)), len(mnist(usage="train")), len(mnist(usage="test"))
sentences()
values(ragged().padded_batch(2, pad_info={})), values(ragged().padded_batch(2, pad_info={"x": ([2], 9)}))
list(ds.ImageFolderDataset(photos(), shuffle=False, decode=True)), ds.ImageFolderDataset(photos()).get_class_indexing()
list(ds.ImageFolderDataset(photos(), shuffle=False).map([vision.Decode(True), vision.CenterCrop(2), vision.ToTensor()]))
raised(vision.Decode(), pixels(20)), vision.Grayscale()(vision.ToPIL()(pixels(2, 2, 3))).size
transforms.TypeCast(ms.int32)(np.uint32(3)), transforms.OneHot(3)(np.int32(1)), transforms.OneHot(2, 0.1)(np.int32(1))
transforms.Compose([vision.Rescale(1 / 255, -0.5), vision.HWC2CHW()])(pixels(2, 3, 2))
vision.Normalize([1, 2, 3], [4, 5, 6])(pixels(2, 2, 3)), vision.Normalize([9], [2])(pixels(2, 2))
vision.Normalize([1, 2], [4, 5], is_hwc=False)(pixels(2, 3, 1)), vision.Normalize([9], [2])(pixels(2, 2, 3))
vision.ToTensor()(pixels(2, 2, 3)), vision.ToTensor()(pixels(2, 2)), vision.HWC2CHW()(pixels(2, 3))
vision.Resize((224, 224))(pixels(32, 32, 3)), vision.Resize((32, 32))(pixels(28, 28, 1))
vision.Resize((5, 9))(pixels(17, 13, 3)), vision.Resize((4, 4))(pixels(8, 8)), vision.Resize(5)(pixels(7, 11, 3))
vision.Resize((5, 9))(pixels(4, 13, 3).astype(np.float32)), vision.Resize((5, 7), Inter.NEAREST)(pixels(3, 9, 3))
vision.Resize((7, 5), Inter.CUBIC)(pixels(4, 4, 3).astype(np.float32))
vision.Pad(1)(pixels(2, 2, 3)), vision.Pad((1, 2), (1, 2, 3))(pixels(2, 2, 3)), vision.Pad((1, 0, 2, 1), 0, Border.REFLECT)(pixels(3, 3))
vision.CenterCrop(2)(pixels(5, 4, 3)), vision.CenterCrop((5, 2))(pixels(2, 5, 3)), vision.Crop((1, 0), 2)(pixels(3, 3, 3))
vision.HorizontalFlip()(pixels(2, 3, 3)), vision.VerticalFlip()(pixels(2, 3))
outcomes(vision.RandomHorizontalFlip(), pixels(1, 2)), outcomes(vision.RandomVerticalFlip(1.0), pixels(2, 1))
outcomes(vision.RandomCrop((1, 2), (1, 0)), pixels(1, 2)), outcomes(vision.RandomCrop((2, 1), pad_if_needed=True), pixels(1, 1))
vision.RandomResizedCrop((3, 4))(pixels(9, 7, 3)).shape, vision.RandomResizedCrop(3, (1, 1), (1, 1))(pixels(4, 4, 3))
vision.RandomRotation((90, 90))(pixels(3, 3, 3)), vision.RandomColorAdjust(brightness=(2, 2))(pixels(1, 2, 3))
raised(vision.RandomCrop(4), pixels(3, 3, 3)), raised(vision.Resize(2), pixels(9)), raised(vision.Resize, 0)
csv(), csv(",", [0, 0.0, ""]), csv(",", [0]), csv(column_names=["a", "b", "c"], num_samples=2)
raised(csv, content="a,b\\n1\\n"), raised(csv, ";", [0], content="a;b\\n;\\n"), raised(ds.CSVDataset, "nowhere")
lines(shuffle=False), sorted(lines()), lines(shuffle=ds.Shuffle.FILES, num_samples=3)
[lines(shuffle=False, num_shards=3, shard_id=i) for i in range(3)], sorted(lines(num_shards=2, shard_id=1))
bucketed([3, 6], [2, 2, 2]), bucketed([3, 8], [2, 3, 2], None, {"x": ([None], 9)}, True, True)
values(generated(Squares(), ["a", "b"], batch_sampler=[[0, 2], [3]]))
values(generated(Squares(), ["a", "b"], batch_sampler=[[1, 2]], collate_fn=lambda a, b: (b, a)))
raised(counting().batch, 2, drop_reminder=True), raised(counting().map, abs, input_column="x")
text.Truncate(2)(np.array(["a", "b", "c"])), text.AddToken("s", False)(np.array(["a"]))
text.ToNumber(ms.int32)(np.array(["12"])), text.UnicodeCharTokenizer()("ab")
vision.Rotate(90, expand=True)(pixels(3, 4, 3)), vision.Rotate(30, expand=True)(pixels(9, 14, 3)).shape
vision.Rotate(180, center=(1, 1), fill_value=7)(pixels(3, 4, 3))
vision.RandomAffine((90, 90), (0.2, 0.2, -0.4, -0.4))(pixels(5, 5, 3))
vision.RandomAffine(0, shear=(45, 45, 45, 45))(pixels(5, 5, 3)), vision.RandomAffine(0, None, (3, 3))(pixels(3, 3, 3))
np.array(vision.RandomGrayscale(1.0)(vision.ToPIL()(pixels(1, 2, 3))))
vision.CutOut(2, 200, is_hwc=False)(pixels(3, 2, 2))
raised(vision.Normalize([1, 2], [1, 1]), pixels(2, 2, 3)), raised(vision.Normalize, [1], [0])
"""

report(CASES, globals())
