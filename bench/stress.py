"""What long and large jobs cost, beside PyTorch. Prints the tables of docs/long-jobs.md.

Each framework and mode runs in a process of its own.
"""

import argparse
import importlib
import json
import os
import random
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

COLUMNS = {
    "PyTorch": ("torch", "eager"),
    "Eager": ("trivet", "eager"),
    "Graph": ("trivet", "graph"),
}
FEW, MANY, WIDTH = 1_000, 10_000, 64


def leaves(t, count):
    return [t.ones(WIDTH, requires_grad=True) for _ in range(count)]


def read_rows(t, count):
    x = t.ones(count, WIDTH, requires_grad=True)
    return lambda: sum(x[i].sum() for i in range(count)).backward()


def write_rows(t, count):
    row = t.ones(WIDTH, requires_grad=True)

    def run():
        out = t.zeros(count, WIDTH)
        for i in range(count):
            out[i] = row * 2
        out.sum().backward()

    return run


def look_up_rows(t, count):
    table, ids = t.ones(count, WIDTH, requires_grad=True), t.arange(count).split(1)
    return lambda: sum(t.nn.functional.embedding(i, table).sum() for i in ids).backward()


def cat(t, count):
    parts = leaves(t, count)
    return lambda: t.cat(parts).sum().backward()


def stack(t, count):
    parts = leaves(t, count)
    return lambda: t.stack(parts).sum().backward()


def split(t, count):
    x = t.ones(count, WIDTH, requires_grad=True)
    return lambda: sum(part.sum() for part in x.split(1)).backward()


def long_tape(t, count):
    x = t.ones(WIDTH, requires_grad=True)

    def run():
        y = x
        for _ in range(count):
            y = y.sin() + x
        y.sum().backward()

    return run


def many_parameters(t, count):
    parameters = leaves(t, count)
    optimizer = t.optim.Adam(parameters)

    def run():
        optimizer.zero_grad()
        sum(each.sum() for each in parameters).backward()
        optimizer.step()

    return run


PATTERNS = {
    "`x[i]` for each row": read_rows,
    "`out[i] = y` for each row": write_rows,
    "`embedding` of each row": look_up_rows,
    "`cat`": cat,
    "`stack`": stack,
    "`split`": split,
    "A long tape": long_tape,
    "Adam on many parameters": many_parameters,
}


def least_seconds(run):
    times = []
    while len(times) < 2 or (len(times) < 7 and sum(times) < 0.5):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return min(times)


def scaling(t, wrap):
    """Forward and backward with 10,000 parts, and the ratio to 1,000"""
    for name, make in PATTERNS.items():
        few, many = (least_seconds(wrap(make(t, count))) for count in (FEW, MANY))
        yield name, f"{many * 1e3:,.0f} ms, {many / few:.0f}x"


def resident_megabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def memory(t, wrap):
    """Resident memory, with a random batch size from 1 to 64 at each step"""
    nn = t.nn
    model = nn.Sequential(
        *(nn.Conv2d(3, 16, 3), nn.BatchNorm2d(16), nn.ReLU(), nn.Conv2d(16, 16, 3, 2), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(16 * 6 * 6, 10)),
    )
    optimizer = t.optim.Adam(model.parameters())

    @wrap
    def step(batch):
        optimizer.zero_grad()
        logits = model(t.rand(batch, 3, 16, 16))
        nn.functional.cross_entropy(logits, t.randint(10, (batch,))).backward()
        optimizer.step()

    random.seed(0)
    for done in range(1, 4001):
        step(random.randint(1, 64))
        if done in (20, 500, 2000, 4000):
            yield f"After {done:,} steps", f"{resident_megabytes():.0f} MB"


def seconds_to_answer(run):
    delay = 0.2
    timer = threading.Timer(delay, os.kill, [os.getpid(), signal.SIGINT])
    start = time.perf_counter()
    try:
        timer.start()
        run()
        time.sleep(delay)
    except KeyboardInterrupt:
        return time.perf_counter() - start - delay
    raise RuntimeError("Ctrl-C was lost")


def ctrl_c(t, wrap):
    """From Ctrl-C to `KeyboardInterrupt`"""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    square, vector = t.ones(8192, 8192), t.ones(1 << 24)
    y = t.ones(512, 1024, requires_grad=True)
    weight = t.eye(1024, requires_grad=True)
    for _ in range(400):
        y = y @ weight

    def maps():
        for _ in range(2000):
            vector.copy_(vector.flip(0))

    jobs = {
        "One product of 8192 x 8192": lambda: square @ square,
        "A backward pass through 400 layers": y.sum().backward,
        "A loop over tensors of 64 MB": maps,
    }
    for name, job in jobs.items():
        yield name, f"{seconds_to_answer(wrap(job)):.2f} s"


TABLES = {table.__name__: table for table in (scaling, memory, ctrl_c)}


def measure(table, framework, mode):
    t = importlib.import_module(framework)
    wrap = t.compile if mode == "graph" else lambda function: function
    print(json.dumps(dict(TABLES[table](t, wrap))))


def print_table(table):
    commands = [[sys.executable, __file__, table, "--one", *each] for each in COLUMNS.values()]
    columns = [json.loads(subprocess.check_output(command)) for command in commands]
    print(f"| {TABLES[table].__doc__} | {' | '.join(COLUMNS)} |\n|---|{'--:|' * len(COLUMNS)}")
    for row in columns[0]:
        print(f"| {row} | {' | '.join(column[row] for column in columns)} |")
    print(flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(TABLES), help=", ".join(TABLES))
    parser.add_argument("--one", nargs=2, metavar=("FRAMEWORK", "MODE"), help="one column, as JSON")
    args = parser.parse_args()
    for table in args.tables:
        if table not in TABLES:
            parser.error(f"there is no table {table!r}")
        measure(table, *args.one) if args.one else print_table(table)


if __name__ == "__main__":
    main()
