#!/usr/bin/env python3
"""Measures what whole runs cost on emulated devices, and prints the table of docs/internals/performance.md.

usage: tools/bench_runs.py BINARY
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

MIB = 1 << 20


@dataclass
class Measured:
    seconds: float
    peak_bytes: int
    effort: dict[str, Any]


def resident(pid: int) -> int:
    """The anonymous and shared memory of a process and its children."""
    try:
        status = Path(f"/proc/{pid}/status").read_text().splitlines()
        children = " ".join(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children"))
    except OSError:
        return 0
    own = sum(int(line.split()[1]) << 10 for line in status if line.startswith(("RssAnon", "RssShmem")))
    return own + sum(resident(int(child)) for child in children.split())


class Bench:
    def __init__(self, binary: Path, folder: Path) -> None:
        self.binary = binary
        self.folder = folder

    def once(self, case: str, *flags: str, gpus: int = 1, watch: bool = False) -> Measured:
        (self.folder / "case.yaml").write_text(f"cases: [{{name: a, {case}}}]")
        reports = self.folder / "out"
        shutil.rmtree(reports, ignore_errors=True)
        command = [str(self.binary), "case.yaml", "--report-dir", "out", "--emulate", ",".join(["sm_90"] * gpus)]
        start, peak = time.perf_counter(), 0
        with subprocess.Popen(
            [*command, *flags],
            cwd=self.folder,
            env={**os.environ, "XDG_CACHE_HOME": str(self.folder / "cache")},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        ) as run:
            while watch and run.poll() is None:
                peak = max(peak, resident(run.pid))
                time.sleep(0.005)
        seconds = time.perf_counter() - start
        if run.returncode != 0:
            sys.exit(f"exit {run.returncode} for {case}")
        effort = json.loads((reports / "results.json").read_text())["effort"] if reports.exists() else {}
        return Measured(seconds, peak, effort)

    def best(self, case: str, *flags: str) -> float:
        return min(self.once(case, "--reference-cache", "0", *flags).seconds for _ in range(3))


def tiny(problems: int) -> str:
    return (
        "op: conv, input: [1, 2, 4, 6], filter: [2, 2, 3, 3], algorithm: kernel/direct, seed: $s, "
        f"sweep: {{s: {{from: 1, to: {problems}}}}}"
    )


def product(m: int, n: int, k: int, more: str = "") -> str:
    return f"op: matmul, m: {m}, n: {n}, k: {k}, algorithm: kernel/tiled{more}"


def rows(bench: Bench) -> list[tuple[str, str]]:
    few, many = bench.best(tiny(250)), bench.best(tiny(2500))
    small, large = bench.best(product(100, 128, 256)), bench.best(product(1000, 128, 256))
    every = tiny(1).replace("kernel/direct", "kernel/all") + ", layout: [nchw, nhwc]"
    shared = bench.once(every, gpus=8).effort
    compared = f"{shared['outputs_compared']} of {shared['outputs_compared'] + shared['outputs_recognised']}"
    first, second = (bench.once(product(256, 256, 1000, ", launch: sync")).effort for _ in range(2))
    wide = product(1500, 1500, 2, ", launch: sync, seed: $s, sweep: {s: [1, 2]}")
    free, held = (bench.once(wide, "--host-memory", size, gpus=4, watch=True) for size in ("8GiB", "192MiB"))
    return [
        ("a tiny test: 5,000 on 2,500 problems, reports included", f"{many / 5:.2f} ms each"),
        ("listing 100,000 tests of 50,000 problems", f"{bench.best(tiny(50_000), '--list'):.2f} s"),
        ("10 times the tests (500 to 5,000)", f"{many / few:.1f} times the time"),
        ("10 times the work in one (m from 100 to 1,000)", f"{large / small:.1f} times the time"),
        (
            "one problem in 2 layouts, with each kernel, in 2 modes on 8 GPUs",
            f"{shared['references_computed']} references, one for each set of inputs; {compared} outputs compared",
        ),
        (
            "a second run of 256 × 256 × 1,000",
            f"{second['references_from_cache']} of {first['references_computed']} references from the cache",
        ),
        (
            "peak memory of all processes on 4 GPUs, with `--host-memory 8GiB` and `192MiB`",
            f"{free.peak_bytes // MIB} and {held.peak_bytes // MIB} MiB, the emulated GPUs' own included",
        ),
    ]


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        table = rows(Bench(Path(sys.argv[1]).resolve(), Path(folder)))
    print("| what | measured |\n| --- | --- |")
    for what, measured in table:
        print(f"| {what} | {measured} |")


if __name__ == "__main__":
    main()
