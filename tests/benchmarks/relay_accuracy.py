"""Relay pairs that differ by three unknown rewrites within a few look-alike operators."""

import random
import sys
from collections import Counter

import opmap
from tests.relay.programs import REWRITES, Printer, chain, copy, partition, residual_block, two_branches


def trial(seed):
    """How many operators are `right`, `unknown` and `wrong`.

    One is `unseen` if it was deleted or replaced, and one of its kind inserted in its place: no file can show that.
    """
    rng = random.Random(seed)
    source = chain(rng.choices([residual_block, two_branches], [rng.randint(0, 4), 1], k=rng.randint(4, 8)))
    compiled = copy(source)
    start = rng.randrange(len(source) - 10)
    for op in rng.sample(compiled[start : start + 8], 3):
        if op in compiled:
            rng.choice(REWRITES)(compiled, op, rng)
    partition(compiled, rng)
    truth = {origin: {op.placement} for op in compiled for origin in op.origins}
    report = opmap.report(*(Printer(typed=True).module(ops, ops[-1:]) for ops in (source, compiled)))
    inserted = {
        (op.op, origin) for op in compiled if not op.origins for origin in getattr(op.operands[0], "origins", ())
    }
    verdicts = Counter()
    for op, found in zip(source, report.operators, strict=True):
        places = {(place.target, place.region, place.composite) for place in found.placements}
        is_right = places in (truth.get(op, set()), {(target, None, None) for target, *_ in truth.get(op, ())})
        is_lost = not any(op in each.origins and each.op == op.op for each in compiled)
        miss = "unseen" if is_lost and (op.op, op.operands[0]) in inserted else "wrong"
        verdicts["unknown" if found.status == "unknown" else "right" if is_right else miss] += 1
    return verdicts


def main(trials=3000):
    results = [trial(seed) for seed in range(trials)]
    print(f"{trials:,} trials; operators: {dict(sum(results, Counter()))}")
    print("seeds with a wrong operator:", [seed for seed, result in enumerate(results) if result["wrong"]] or "none")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
