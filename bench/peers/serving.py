"""A contender's side of the exchange with `workers.Worker`: one line of JSON for each request."""

import json
import statistics
import sys
import time
from collections.abc import Callable


def serve(step: Callable[[], float]) -> None:
    """Warms up, and then times steps for as many seconds as each line of the input says."""
    start = time.perf_counter()
    first = step()
    first_step_s = round(time.perf_counter() - start, 3)
    print(json.dumps({"first_step_s": first_step_s, "values": [first, step()]}), flush=True)
    for line in sys.stdin:
        times: list[float] = []
        deadline = time.perf_counter() + float(line)
        while not times or time.perf_counter() < deadline:
            start = time.perf_counter()
            step()
            times.append(time.perf_counter() - start)
        print(json.dumps({"step_ms": round(1e3 * statistics.median(times), 5)}), flush=True)
