"""Run each workload beside its peers, check that the answers agree, and print the ratios."""

import argparse
import contextlib
import json
import os
import statistics
import subprocess
import sys
import time

import numpy as np

from benchmarks import (  # noqa: F401  (each registers its workloads)
    command,
    evaluation,
    features,
    forests,
    front,
    lasting,
    models,
    neighbours,
    searches,
)
from benchmarks.contestants import Unavailable
from benchmarks.workload import ONE_SETTING, TUNING, WORKLOADS, Timed, heading, row


def compete(name, contestant, cores):
    """In a process of its own: the median of up to five runs, or one run if it is long."""
    try:
        job = WORKLOADS[name].contestants[contestant](cores)
    except Unavailable as reason:
        return {"skipped": str(reason)}
    times, began = [], time.perf_counter()
    while len(times) < 5 and time.perf_counter() - began < 6:
        started = time.perf_counter()
        result = job()
        times.append(result.seconds if isinstance(result, Timed) else time.perf_counter() - started)
    answers = result.answers if isinstance(result, Timed) else result
    return {"seconds": statistics.median(times), "answers": np.ravel(answers).tolist()}


def measure(name, contestant, cores):
    """Run a contestant on its cores, and watch the memory of it and its workers."""
    import psutil

    allowed = sorted(os.sched_getaffinity(0))[:cores]
    process = subprocess.Popen(
        [sys.executable, "-m", "benchmarks", name, "--cores", str(cores), "--only", contestant],
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: os.sched_setaffinity(0, allowed),
    )
    watched, peak = psutil.Process(process.pid), 0
    while process.poll() is None:
        with contextlib.suppress(psutil.Error):
            family = [watched, *watched.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        time.sleep(0.1)
    if process.returncode:
        return {"skipped": "it failed"}
    return {**json.loads(process.stdout.read().splitlines()[-1]), "megabytes": peak / 1e6}


def report(workload, cores, ratios):
    """Print a row for each peer. Note its ratio. Returns whether all agreed with foldwise."""
    ours, agreed = measure(workload.name, "foldwise", cores), True
    if "skipped" in ours:
        sys.exit(f"foldwise could not run {workload.name}: {ours['skipped']}")
    if workload.limit:
        missed = " MISSED" * (ours["seconds"] > workload.limit)
        cells = [workload.name, cores, "", f"{ours['seconds']:.3g}", "", ""]
        row(*cells, f"{workload.limit} s{missed}", "", f"{ours['megabytes']:.0f}")
    for peer in list(workload.contestants)[1:]:
        theirs, start = measure(workload.name, peer, cores), (workload.name, cores, peer)
        if "skipped" in theirs:
            row(*start, f"skipped: {theirs['skipped']}")
            continue
        tolerance, gap = workload.tolerance_of(peer), 0.0
        if tolerance is not None:
            gap = (
                np.abs(np.subtract(ours["answers"], theirs["answers"])).max()
                / np.abs(ours["answers"]).max()
            )
        close = bool(gap <= (tolerance or 0))
        ratio, target = theirs["seconds"] / ours["seconds"], workload.targets.get(peer, 1)
        ratios.setdefault(cores, {}).setdefault(workload.name, {})[peer] = ratio
        row(
            *start,
            f"{ours['seconds']:.3g}",
            f"{theirs['seconds']:.4g}",
            f"{ratio:.{1 + (ratio < 2)}f}x",
            f"{target}x" + " MISSED" * (ratio < target),
            f"{gap:.1g}" + " DIFFERENT" * (not close),
            f"{ours['megabytes']:.0f} / {theirs['megabytes']:.0f}",
        )
        agreed &= close
    return agreed


def summarise(cores, measured, names, targets):
    """LightGBM runs under scikit-learn's search, so it counts as scikit-learn."""
    ratios = [measured[name] for name in names]
    usual = [own[peer] for own in ratios for peer in ("scikit-learn", "LightGBM") if peer in own]
    fastest = [min(own.values()) for own in ratios]
    print(
        f"\nOn {cores} cores, the geometric mean is {statistics.geometric_mean(usual):.1f}x "
        f"scikit-learn over {len(usual)} workloads (target {targets[0]}x), and "
        f"{statistics.geometric_mean(fastest):.1f}x the fastest peer over {len(fastest)} "
        f"(target {targets[1]}x): {', '.join(names)}."
    )


def main():
    listing = "\n".join(f"  {name:20} {workload.title}" for name, workload in WORKLOADS.items())
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        description=__doc__,
        epilog=f"workloads:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="*", help="workloads to run (default: all, over an hour)")
    parser.add_argument("--cores", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--only", help="time this contestant alone, and print JSON")
    options = parser.parse_args()
    if unknown := set(options.names) - set(WORKLOADS):
        parser.error(f"no such workload: {', '.join(unknown)}")
    if options.only:
        return print(json.dumps(compete(options.names[0], options.only, options.cores[0])))
    times = "Ours, s", "Peer, s", "Ratio", "Target"
    heading("Workload", "Cores", "Peer", *times, "Answers differ by", "Peak MB, ours / peer")
    ratios = {}
    agreed = [
        report(WORKLOADS[name], cores, ratios)
        for name in options.names or WORKLOADS
        for cores in options.cores
    ]
    for cores, measured in ratios.items():
        for names, targets in (TUNING, (15, 6)), (TUNING + ONE_SETTING, (14, 11)):
            if measured.keys() >= set(names):
                summarise(cores, measured, names, targets)
    return 0 if all(agreed) else 1


if __name__ == "__main__":
    sys.exit(main())
