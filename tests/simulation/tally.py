"""What a run of many histories came to."""

from collections import Counter


class Tally:
    def __init__(self, counts=(), failed=(), longest=0, seconds=0.0):
        self.counts = Counter(dict(counts))  # by "GROUP: NAME"
        self.failed, self.longest, self.seconds = list(failed), longest, seconds

    def add(self, world):
        history, counts = world.history, self.counts
        counts["all: histories"] += 1
        counts["all: steps"] += world.steps
        counts["all: commits"] += sum(map(len, world.logs.changes.values()))
        counts["all: faults"] += world.struck
        counts["all: histories with a crash"] += world.has_crashed
        counts[f"story: {history.story.__name__}"] += 1
        counts[f"codec: {history.codec}"] += 1
        counts[f"length: {history.length:.0%}"] += 1
        for name, count in world.faults.items():
            counts[f"outcome: {name[1:-1]}" if name[0] == "(" else f"fault: {name}"] += count
        self.longest = max(self.longest, world.steps)

    def of(self, group):
        pairs = ((name.split(": ", 1), count) for name, count in sorted(self.counts.items()))
        return {name: count for (own, name), count in pairs if own == group}

    def __str__(self):
        lines, passed = [], self.counts["all: histories"]
        for group in ("outcome", "fault", "length", "codec", "story", "all"):
            lines += [f"{group}:", *(f"{n:>12,} {name}" for name, n in self.of(group).items())]
        mean = self.counts["all: steps"] / max(1, passed)
        lines.append(f"Steps: {mean:,.0f} on average, and {self.longest:,} at most.")
        lines += [f"These seeds failed: {self.failed}"] if self.failed else []
        lines.append(f"{passed:,} passed and {len(self.failed):,} failed in {self.seconds:,.0f} s.")
        return "\n".join(lines)
