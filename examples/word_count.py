"""An ordinary Ray program, with tasks, actors and a placement group. It knows nothing of lean-gcs.

Run it with `gcs run -- python examples/word_count.py`.
"""

from collections import Counter

import ray
from ray.util.placement_group import placement_group, remove_placement_group
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

LINES = [
    "it was the best of times",
    "it was the worst of times",
    "it was the age of wisdom",
    "it was the age of foolishness",
]


@ray.remote
def count_words(line: str) -> Counter[str]:
    return Counter(line.split())


@ray.remote(num_cpus=0.25)
class Tally:
    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()

    def add(self, counts: Counter[str]) -> None:
        self._counts += counts

    def counts(self) -> Counter[str]:
        return self._counts


def main() -> None:
    per_line = ray.get([count_words.remote(line) for line in LINES])
    print(f"{len(per_line)} tasks counted one line each.")

    group = placement_group([{"CPU": 0.25}] * 2, strategy="PACK")
    ray.get(group.ready())
    print(f"A placement group reserved {group.bundle_count} bundles.")

    in_group = PlacementGroupSchedulingStrategy(group)
    tallies = [Tally.options(scheduling_strategy=in_group).remote() for _ in group.bundle_specs]
    for number, counts in enumerate(per_line):
        tallies[number % len(tallies)].add.remote(counts)
    total = sum(ray.get([tally.counts.remote() for tally in tallies]), Counter())
    print(f"{len(tallies)} actors in it added up {total.total()} words, {len(total)} distinct.")
    remove_placement_group(group)


if __name__ == "__main__":
    main()
