"""A case, and how it is measured. Every verdict is a peer's time over ours, against a target."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pytest

from benchmarks import ceilings
from gpudisc.bench.timing import MOST_ROUNDS, best_time, finished, timed
from gpudisc.inputs.arrays import to_host

Call = Callable[[], Any]

SCALE = float(os.environ.get("GPUDISC_BENCH_SCALE", 1))
FRESH_PEERS = "GPUDISC_BENCH_FRESH_PEERS"  # set to time each peer in a process of its own too
PEERS_ONLY = "GPUDISC_BENCH_PEERS_ONLY"  # in that process, the file that takes the peers' times
SLOW = 0.7  # seconds: a peer that takes longer is called once, as warming up would change little


def scaled(rows: int, least: int = 1000) -> int:
    return max(int(rows * SCALE), min(rows, least))


def itself(result: Any) -> Any:
    return result


@dataclass(frozen=True)
class Peer:
    """Another way to do a job. Of those that share a name, the fastest counts."""

    name: str
    prepare: Callable[[], Call]  # imports and set-up, which are not timed
    answer: Callable[[Any], Any] | None = itself  # None for a yardstick that does another job
    variant: str = ""
    tolerance: float = 1e-6
    times: float = 1  # our job over the peer's, where it is given a part
    compiles: bool = False  # in its first call, which therefore never counts


@dataclass(frozen=True)
class Job:
    call: Call
    answer: Callable[[Any], Any] = itself
    peers: Sequence[Peer] = ()
    check: Callable[[Any], None] | None = None  # of our result, where no peer can give it
    traffic: float = 0  # the bytes that must be read and written
    flops: float = 0
    place: str = "host"  # whose ceilings bound it: "host", "device" or "link"
    rates: Mapping[str, float] = field(default_factory=dict)  # seconds that a named rate allows

    def beside(self, *peers: Peer) -> "Job":
        return replace(self, peers=[*self.peers, *peers])

    def only(self, *names: str) -> "Job":
        return replace(self, peers=[peer for peer in self.peers if peer.name in names])


@dataclass(frozen=True)
class Case:
    name: str
    build: Callable[[], Job]
    # By the name of a peer or rate; "*" stands for any other.
    targets: Mapping[str, float | None] = field(default_factory=dict)

    def __str__(self) -> str:
        return self.name


def agree(ours: Any, theirs: Any, tolerance: float, name: str) -> None:
    ours, theirs = (np.asarray(to_host(values)) for values in (ours, theirs))
    if ours.dtype.kind in "OUST":
        np.testing.assert_array_equal(ours.astype(str), theirs.astype(str), f"against {name}")
    else:
        np.testing.assert_allclose(ours, theirs, tolerance, tolerance, False, f"against {name}")


def against(name: str, theirs: float, ours: float, target: float | None) -> dict[str, Any]:
    return {"name": name, "value": theirs, "ratio": theirs / max(ours, 1e-12), "target": target}


def time_ours(benchmark: Any, call: Call, budget: float, first: float | None = None) -> float:
    """Our best time, by pytest-benchmark. `first` is that of a call already made."""
    each = first if first is not None and first < budget / 20 else timed(call)[0]
    if each > 2 * budget:  # the warm call just made is one round already
        benchmark.pedantic(finished(call), rounds=1)
        return min(each, benchmark.stats["min"])
    benchmark.pedantic(finished(call), rounds=int(np.clip(budget / each, 3, MOST_ROUNDS)))
    return benchmark.stats["min"]


def _time_peer(peer: Peer, answer: Any, budget: float) -> float:
    call = peer.prepare()
    first, result = timed(call)
    if peer.answer is not None and PEERS_ONLY not in os.environ:
        agree(answer, peer.answer(result), peer.tolerance, f"{peer.name} {peer.variant}")
    del result
    once = first > SLOW and not peer.compiles
    return peer.times * (first if once else min(first, best_time(call, budget)))


def _time_peers(job: Job, answer: Any, budget: float) -> dict[str, tuple[float, str] | str]:
    """By name, the fastest variant's seconds and label, or why there are none."""
    found: dict[str, Any] = {}
    for peer in job.peers:
        try:
            entry = _time_peer(peer, answer, budget), f"{peer.name} {peer.variant}".strip()
        except ImportError as error:
            found.setdefault(peer.name, f"missing: {error.name or error}")
        else:
            rival = found.get(peer.name)
            found[peer.name] = min(entry, rival) if isinstance(rival, tuple) else entry
    return found


def _faster_of_fresh_peers(found: dict[str, Any], test: str) -> dict[str, Any]:
    """Time the peers again in a new process, whose memory our own calls have not disturbed."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "peers.json")
        command = sys.executable, "-m", "pytest", "-p", "no:cacheprovider", test
        subprocess.run(command, env=os.environ | {PEERS_ONLY: str(path)}, capture_output=True)
        fresh = json.loads(path.read_text())
    return {
        name: entry if isinstance(entry, str) else min(entry, tuple(fresh[name]))
        for name, entry in found.items()
    }


def measure(benchmark: Any, case: Case, row: dict[str, Any], budget: float = 0.3) -> None:
    """Check a case's answers and time it, filling in its `row` of the table."""
    row["name"], targets = case.name, case.targets
    try:
        job = case.build()
    except ModuleNotFoundError as error:
        pytest.skip(f"the cases that need {error.name}, which is missing.")
    if PEERS_ONLY in os.environ:
        Path(os.environ[PEERS_ONLY]).write_text(json.dumps(_time_peers(job, None, budget)))
        pytest.skip("only the peers were wanted.")
    row["first"], result = timed(job.call)
    if job.check:
        job.check(result)
    answer = job.answer(result)
    del result
    row["value"] = ours = time_ours(benchmark, job.call, budget, row["first"])
    for name, seconds in job.rates.items():
        row["against"].append(against(name, seconds, ours, targets.get(name, targets.get("*"))))
    if job.traffic:
        name, seconds = ceilings.floor(job.place, job.traffic, job.flops)
        row["ceiling"] = {"name": name, "share": seconds / ours}
    peers = _time_peers(job, answer, budget)
    if peers and FRESH_PEERS in os.environ:
        peers = _faster_of_fresh_peers(peers, benchmark.fullname)
    for name, found in peers.items():
        target = targets.get(name, targets.get("*"))
        if isinstance(found, str):
            row["against"].append({"name": name, "absent": found, "target": target})
        else:
            row["against"].append(against(found[1], found[0], ours, target))
