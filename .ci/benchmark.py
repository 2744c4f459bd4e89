"""The measurements behind .ci/benchmark, which puts hostcheck and Node on PATH."""

import json
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

CORES = len(os.sched_getaffinity(0))
LAST_OUTPUT = Path("target/benchmark.log")
LONGEST_WAIT_S = 10
QUICK = "ownership.ordinary-output/warning"
OTHER_HOSTS = [
    "pi@1.10.0",
    "copilot@1.0.102",
    "opencode@1.19.5",
    "gemini@0.72.0",
    "mcp-remote@0.15.1",
]
TRIVIAL_CLIENT = """exec curl -s -H 'content-type: application/json' "$1" -d '{"jsonrpc":"2.0",
"id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},
"clientInfo":{"name":"curl","version":"1"}}}'"""
FLOODING_ADAPTER = """read -r line
case $line in *'"hello"'*) exec hostcheck adapter reference <<END
$line
END
esac
url=$(echo "$line" | grep -o 'http://127[^"]*/mcp' | head -1)
send() { curl -s -Z --parallel-max 100 --parallel-immediate "$@" "$url?[1-200]" >/dev/null; }
send_bytes() { head -c "$1" /dev/zero >"$TMPDIR/body"; send --data-binary "@$TMPDIR/body"; }
"""
FLOODS = {
    "an endless line": "cat /dev/zero",
    "stderr": "yes >&2",
    "bodies": "send_bytes 1000000",
    "refused bodies": "send_bytes 1048577",
    "heads": 'send -H "x: $(printf %0100000d 0)"',
}


@dataclass
class Cost:
    wall_s: float
    own_cpu_s: float
    total_cpu_s: float
    own_mib: float


def measure(*command: str | Path, exits: tuple[int, ...] = (0, 1)) -> Cost:
    """The peak memory is the process's own. Its children are the hosts under test."""
    started, peak_kib = time.perf_counter(), 0
    with LAST_OUTPUT.open("w") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output)
    about = Path(f"/proc/{process.pid}")
    while not os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
        for line in (about / "status").read_text().splitlines():
            peak_kib = int(line.split()[1]) if line.startswith("VmHWM") else peak_kib
        time.sleep(0.05)
    wall_s = time.perf_counter() - started
    ticks = (about / "stat").read_text().rpartition(")")[2].split()[11:15]
    cpu = [int(count) / os.sysconf("SC_CLK_TCK") for count in ticks]
    assert process.wait() in exits, f"{command} failed: see {LAST_OUTPUT}"
    return Cost(wall_s, sum(cpu[:2]), sum(cpu), peak_kib / 1024)


def cold_start(folder: Path, command: list[str]) -> tuple[float, float]:
    """The time, and the peak MiB of the largest process."""
    timed = ["/usr/bin/time", "-f%M", "-o", f"{folder}/peak", *command]
    started = time.perf_counter()
    subprocess.run(timed, check=True, capture_output=True)
    return time.perf_counter() - started, int((folder / "peak").read_text()) / 1024


def side_by_side(folder: Path, *commands: list[str]) -> list[list[float]]:
    """The medians of each command. They take turns, since a shared machine's speed drifts."""
    rounds = [[cold_start(folder, command) for command in commands] for _ in range(41)]
    return [
        [statistics.median(figure) for figure in zip(*starts, strict=True)]
        for starts in zip(*rounds, strict=True)
    ]


def whole_suite(folder: Path) -> None:
    once = measure("hostcheck", "run", "--out", folder / "once")
    print(f"whole suite: {once.wall_s:.1f} s, {once.total_cpu_s:.1f} s CPU, {once.own_mib:.0f} MiB")

    (folder / "more").mkdir()
    for file in Path("scenarios/suite").glob("*/*.toml"):
        for copy in range(9):
            name = f"copy{copy}-{file.parent.name}-{file.name}"
            shutil.copy(file, folder / "more" / name)
    ten = measure("hostcheck", "run", "--scenarios", folder / "more", "--out", folder / "ten")
    print(f"ten times: {ten.total_cpu_s / once.total_cpu_s:.1f} x the CPU, {ten.own_mib:.0f} MiB")

    report = ["hostcheck", "report", "--out", str(folder)]
    (small, _), (large, _) = side_by_side(
        folder, [*report, f"{folder}/once/run.json"], [*report, f"{folder}/ten/run.json"]
    )
    print(f"report: {small * 1000:.0f} ms, and {large / small:.1f} x that for ten times the record")


def one_scenario(folder: Path) -> None:
    (folder / "client").write_text(TRIVIAL_CLIENT)
    official = ["node", "target/tools/node_modules/.bin/conformance", "client"]
    official += ["--scenario", "initialize", "--command", f"sh {folder}/client"]
    ours = ["hostcheck", "run", "--filter", QUICK]
    (our_s, our_mib), (their_s, their_mib) = side_by_side(folder, ours, official)
    print(f"one scenario: {our_s * 1000:.0f} ms, {our_mib:.0f} MiB")
    print(f"official suite: {their_s * 1000:.0f} ms, {their_mib:.0f} MiB")
    print(f"  {their_s / our_s:.1f} x faster, in {our_mib / their_mib:.0%} of the memory")


def exploration(folder: Path) -> None:
    for cases in (1_000, 10_000):
        explore = ["hostcheck", "explore", "--seed", "1", "--cases", str(cases), "--out"]
        cost = measure(*explore, folder, exits=(0,))
        print(
            f"{cases} generated cases: {cases / cost.wall_s:.0f} a second, {cost.own_mib:.0f} MiB"
        )


def real_host(host: str, *options: str) -> None:
    measure("hostcheck", "run", host, "--filter", "static.per-server")
    cost = measure("hostcheck", "run", host, *options)
    floor_s = max(LONGEST_WAIT_S, (cost.total_cpu_s - cost.own_cpu_s) / CORES)
    print(f"{host}: {cost.wall_s:.1f} s, floor {floor_s:.1f} s, {cost.wall_s / floor_s:.2f} x")
    print(
        f"  hostcheck: {cost.own_cpu_s / cost.total_cpu_s:.0%} of the CPU, {cost.own_mib:.0f} MiB"
    )


def floods(folder: Path) -> None:
    for name, flood in FLOODS.items():
        (folder / "adapter").write_text(FLOODING_ADAPTER + flood)
        run = ["hostcheck", "run", "--filter", "ownership.*", "--", "sh"]
        print(f"flood of {name}: {measure(*run, folder / 'adapter', exits=(2,)).own_mib:.0f} MiB")


def cached_headers() -> None:
    bench = ["cargo", "bench", "--quiet", "-p", "hostcheck-reference", "--bench", "cached_headers"]
    found = json.loads(subprocess.check_output(bench))
    extra = found["cached_us"] / found["static_us"] - 1
    print(f"cached helper headers: {extra:+.1%} on {found['static_us']:.0f} us for a request")
    print(f"helper runs for 1,000 concurrent first requests: {found['helper_runs']}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        one_scenario(Path(scratch))
        whole_suite(Path(scratch))
        floods(Path(scratch))
        exploration(Path(scratch))
    for with_helper in ("codex@0.177.3", "claude-code@2.1.358"):
        real_host(with_helper, "--profile", "all")
    for other in OTHER_HOSTS:
        real_host(other)
    cached_headers()
