"""Runs the cases of some programs in one process, since the libraries are slow to import.

python record.py OUTPUT PROGRAM[,PROGRAM...] [PATTERN]
"""

import pickle
import random
import re
import sys
import traceback
import warnings
from importlib import import_module

import numpy as np
import torch
from recording import CASES, leaves


def outcome_of(case):
    for seed in (random.seed, np.random.seed, torch.manual_seed):
        seed(0)
    try:
        return dict(leaves(case()))
    except Exception:
        return traceback.format_exc()


def main(output, programs, pattern=""):
    warnings.simplefilter("ignore")
    for program in programs.split(","):
        import_module(program)
    with open(output, "wb") as file:
        for name, case in CASES.items():
            if re.search(pattern, name):
                pickle.dump((name, outcome_of(case)), file)
                file.flush()


if __name__ == "__main__":
    main(*sys.argv[1:])
