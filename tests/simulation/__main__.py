import argparse
import sys
from collections import Counter

from tests.simulation.world import simulate


def main():
    parser = argparse.ArgumentParser("python -m tests.simulation", description="Simulate faults.")
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--seeds", type=int, default=100, help="run this many, from 0")
    choice.add_argument("--seed", type=int, help="run one, with a traceback if it fails")
    arguments = parser.parse_args()
    seeds = range(arguments.seeds) if arguments.seed is None else [arguments.seed]
    injected, failed = Counter(), 0
    for seed in seeds:
        try:
            injected += simulate(seed)[0]
        except Exception as error:
            if arguments.seed is not None:
                raise
            failed += 1
            print(f"--seed {seed} fails: {error!r}", flush=True)
    for name, count in sorted(injected.items()):
        print(f"{count:>8,}  {name}")
    print(f"{len(seeds) - failed:,} of {len(seeds):,} seeds passed")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
