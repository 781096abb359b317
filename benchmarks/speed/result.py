"""One line of the speed table."""

from collections.abc import Callable
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Result:
    work: str
    seconds: float
    peer: str = ""
    peer_seconds: float | None = None
    must: float | None = None  # times the peer's speed; without a peer, the most seconds allowed
    goal: float | None = None
    note: str = ""
    unit: str = " s"  # where `seconds` holds another measure

    @property
    def ratio(self) -> float:
        return (self.peer_seconds or 0) / self.seconds


def median_run(run: Callable[[], Result], runs: int = 3) -> Result:
    """The run with the median ratio to its peer, since one run can be a third off. Its note lists them all."""
    results = sorted((run() for _ in range(runs)), key=lambda result: result.ratio)
    return replace(results[runs // 2], note="the median of " + ", ".join(f"{each.ratio:.2f}×" for each in results))
