"""Runs a range of seeds, and goes on after a failure: `python -m tests.simulation FIRST:END`."""

import argparse
import gc
import json
import sys
import time
import traceback
from pathlib import Path

import pytest

from tests.simulation import world
from tests.simulation.histories import history_of
from tests.simulation.tally import Tally


def main(arguments=None):
    parser = argparse.ArgumentParser(prog="python -m tests.simulation", description=__doc__)
    parser.add_argument("seeds", metavar="FIRST:END")
    parser.add_argument("--tally", type=Path, help="a file in which several runs are added up")
    options = parser.parse_args(arguments)
    is_continued = options.tally and options.tally.exists()
    tally = Tally(**json.loads(options.tally.read_text())) if is_continued else Tally()
    with pytest.MonkeyPatch.context() as patch, world.playground(patch) as play:
        for seed in range(*map(int, options.seeds.split(":"))):
            history, began = history_of(seed), time.process_time()
            try:
                tally.add(play(history))
            except KeyboardInterrupt:
                print(f"Stopped before the seed {seed}.")
                break
            except Exception:
                tally.failed.append(seed)
                print(f"Seed {seed}, {history}:\n{traceback.format_exc(-3)[-1500:]}", flush=True)
            tally.seconds += time.process_time() - began
    if options.tally:
        options.tally.write_text(json.dumps(vars(tally)))
    print(tally)
    return bool(tally.failed)


if __name__ == "__main__":
    gc.freeze()  # or each collection would go through all that was imported
    sys.exit(main())
