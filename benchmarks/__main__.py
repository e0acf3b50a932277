"""The command line: Markdown on stdout, progress on stderr."""

import argparse
import sys

from . import machine
from .options import Options
from .suites import SUITES


def parse_arguments() -> argparse.Namespace:
    workloads = list(dict.fromkeys(load.__name__ for suite in SUITES.values() for load in suite.WORKLOADS))
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Time rtree beside its peers.")
    parser.add_argument("suites", nargs="*", metavar="suite", help=f"{', '.join(SUITES)} (default: all)")
    parser.add_argument(
        "--only",
        nargs="+",
        choices=workloads,
        default=workloads,
        metavar="WORKLOAD",
        help=f"{', '.join(workloads)} (default: all)",
    )
    parser.add_argument("--repeats", type=int, default=5, metavar="N", help="rounds of timing (default: 5)")
    parser.add_argument("--no-peers", action="store_true", help="measure rtree alone")
    args = parser.parse_args()
    # Checked here because `choices` rejects an empty list before Python 3.12.
    if unknown := [name for name in args.suites if name not in SUITES]:
        parser.error(f"unknown suite {unknown[0]!r} (choose from {', '.join(SUITES)})")
    if args.repeats < 1:
        parser.error("--repeats must be at least 1")
    return args


def main() -> None:
    args = parse_arguments()
    options = Options(repeats=args.repeats, peers=not args.no_peers)
    machine.pin_cores()

    # Load everything first, so that absent data stops the run now and not minutes into it.
    try:
        plan = {
            name: [load() for load in SUITES[name].WORKLOADS if load.__name__ in args.only]
            for name in args.suites or SUITES
        }
    except FileNotFoundError as error:
        sys.exit(str(error))
    if not any(plan.values()):
        sys.exit(f"Nothing to run: {', '.join(args.only)} is not used by {', '.join(plan)}.")

    print(machine.describe(options), end="\n\n", flush=True)
    for name, workloads in plan.items():
        if workloads:
            for block in SUITES[name].run(workloads, options):
                print(block, end="\n\n", flush=True)


if __name__ == "__main__":
    main()
