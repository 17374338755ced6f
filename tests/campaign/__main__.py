"""`python -m tests.campaign`: progress on standard error, then a table on standard output."""

import argparse
import sys
from collections import Counter, defaultdict
from statistics import median

from tests.campaign.faults import FAULTS
from tests.campaign.run import TARGET_SECONDS, campaign
from tests.campaign.soak import soak
from tests.campaign.world import World
from tests.testbed import tools


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.campaign")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--faults", type=int, default=1000, metavar="N")
    parser.add_argument("--only", choices=FAULTS, metavar="FAULT", help="stage just this one")
    parser.add_argument("--soak-minutes", type=int, metavar="N", help="in place of faults")
    arguments = parser.parse_args()
    if obstacle := tools.obstacle():
        sys.exit(f"the test bed cannot run: {obstacle}")
    with World() as world:
        if arguments.soak_minutes:
            _report_soak(soak(world, arguments.seed, arguments.soak_minutes))
        else:
            faults = [arguments.only] * arguments.faults if arguments.only else arguments.faults
            _report_campaign(campaign(world, arguments.seed, faults))


def _report_campaign(steps):
    seconds, rejections = defaultdict(list), defaultdict(Counter)
    for number, step in enumerate(steps, 1):
        print(
            number,
            step.fault,
            f"{step.seconds:.1f}",
            step.late_for,
            dict(step.rejections) or "",
            sep="\t",
            file=sys.stderr,
        )
        seconds[step.fault].append(step.seconds)
        rejections[step.fault] += step.rejections
    rows = [["Fault", "Times", "Median", "Longest", f"Over {TARGET_SECONDS} s", "Pods rejected"]]
    for fault in filter(seconds.get, FAULTS):
        times = seconds[fault]
        late = sum(each > TARGET_SECONDS for each in times)
        rows.append(
            [
                fault,
                len(times),
                f"{median(times):.1f} s",
                f"{max(times):.1f} s",
                late,
                rejections[fault].total(),
            ]
        )
    _print_table(rows)
    for message, count in sum(rejections.values(), Counter()).most_common():
        print(count, message)


def _report_soak(minutes):
    samples = []
    for sample in minutes:
        print(sample, file=sys.stderr)
        samples.append(sample)
    third = max(1, len(samples) // 3)
    kinds = list(next(iter(samples[0].values())))
    print("The most in the first, second and last third of the run.\n")
    rows = [["Daemon", *kinds]]
    thirds = samples[:third], samples[third:-third] or samples, samples[-third:]
    for daemon in samples[0]:
        peaks = ([max(each[daemon][kind] for each in part) for part in thirds] for kind in kinds)
        rows.append([daemon[0], *(", ".join(map(str, each)) for each in peaks)])
    _print_table(rows)


def _print_table(rows):
    for row in (rows[0], ["---"] * len(rows[0]), *rows[1:]):
        print(f"| {' | '.join(map(str, row))} |")


if __name__ == "__main__":
    main()
