"""Whole-process time and memory. Each figure is the least of several runs, in which the commands take turns."""

import os
import subprocess
import sys
import time
from multiprocessing import get_context
from statistics import median
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float
    mebibytes: float


def python(*arguments):
    return [sys.executable, *map(str, arguments)]


def opmap(*arguments):
    return python("-m", "opmap", *arguments)


def run(command):
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return Cost(time.perf_counter() - start, usage.ru_maxrss / 1024)


def measure(*commands, runs=3):
    rounds = [[run(command) for command in commands] for _ in range(runs)]
    return [min(costs) for costs in zip(*rounds, strict=True)]


def show(work, ratio, goal, detail):
    verdict = "" if goal is None else f"{'within' if ratio <= goal else 'OVER'} {goal}"
    print(f"{work:<58} {ratio:6.2f}x  {verdict:<11} {detail}", flush=True)


def compare(work, cost, baseline, goal):
    detail = f"{cost.seconds:.2f} s against {baseline.seconds:.2f} s; {cost.mebibytes:,.0f} MiB"
    show(work, cost.seconds / baseline.seconds, goal, detail)


def compare_closely(work, command, baseline, goal, runs=100):
    """For a difference that is smaller than the machine's noise, where the fastest of each is a matter of luck.

    The ratio is the median over pairs of runs, in alternating order, with the sign test's 95% confidence interval.
    """
    pairs = [[run(each).seconds for each in (command, baseline)[::order]][::order] for order in (1, -1) * (runs // 2)]
    ratios, beyond = sorted(ours / theirs for ours, theirs in pairs), int(runs / 2 - 0.98 * runs**0.5)
    seconds = median(theirs for _, theirs in pairs)
    show(work, median(ratios), goal, f"{ratios[beyond - 1]:.2f} to {ratios[-beyond]:.2f}; against {seconds:.2f} s")


def apart(function, *arguments):
    """Do large work in another process: a child's peak memory starts at its parent's."""
    with get_context("fork").Pool(1) as pool:
        return pool.apply(function, arguments)
