"""Prints an SDK's faults.toml: which of its releases fail which scenario.

Usage: sdk_faults.py HOST RELEASE...   with every release to cover, oldest first.
It tests the ends of each major version, and bisects wherever two releases differ.
"""

import json
import subprocess
import sys
import tempfile
from collections import defaultdict
from itertools import groupby, pairwise
from pathlib import Path

# The faults that a host inherits whatever it does itself.
SCENARIOS = [
    "static.redirect/call-307-literal",
    "static.redirect/opening-307-2025-11-25-literal",
    "static.origin/oauth-server-other-origin-literal",
    "oauth.redirect/code-307",
    "oauth.redirect/refresh-308",
    "oauth.issuer/impostor",
    "oauth.issuer/no-resource-metadata",
    "oauth.binding/server-names-second-issuer",
    "oauth.refresh/together",
    "oauth.pkce/offers-nothing",
    "oauth.kept/basic-odd-client-secret",
]
HOST, RELEASES = sys.argv[1], sys.argv[2:]
verdicts: dict[int, dict[str, str]] = {}


def verdicts_of(place: int) -> dict[str, str]:
    if place not in verdicts:
        print("Testing", RELEASES[place], file=sys.stderr)
        with tempfile.TemporaryDirectory() as out:
            words = ["hostcheck", "run", f"{HOST}@{RELEASES[place]}", "--out", out, "--filter"]
            subprocess.run(words + SCENARIOS, capture_output=True, check=False)
            results = json.loads(Path(out, "run.json").read_text())["scenarios"]
        verdicts[place] = {result["id"]: result["verdict"] for result in results}
    return verdicts[place]


def fill_in(first: int, last: int) -> None:
    if verdicts_of(first) == verdicts_of(last):
        verdicts.update(dict.fromkeys(range(first, last), verdicts[first]))
    elif last - first > 1:
        fill_in(first, (first + last) // 2)
        fill_in((first + last) // 2, last)


ends: list[int] = []
for _, line in groupby(range(len(RELEASES)), lambda place: RELEASES[place].split(".")[0]):
    places = list(line)
    ends += [places[0], places[-1]]
for first, last in pairwise(ends):
    fill_in(first, last)

faults: dict[tuple[int, int, int | None], list[str]] = defaultdict(list)
for scenario in SCENARIOS:
    results = [verdicts[place].get(scenario) for place in range(len(RELEASES))]
    for verdict, stretch in groupby(range(len(results)), results.__getitem__):
        places = list(stretch)
        later = range(places[-1], len(results))
        mended = next((place for place in later if results[place] == "pass"), None)
        if verdict == "fail":
            faults[places[0], places[-1], mended].append(scenario)

print(f"# Written by .ci/sdk-faults, for the releases from {RELEASES[0]} to {RELEASES[-1]}.")
for (first, last, mended), scenarios in faults.items():
    print(f'\n[[fault]]\nfirst = "{RELEASES[first]}"\nlast = "{RELEASES[last]}"')
    if mended is not None:
        print(f'mended-in = "{RELEASES[mended]}"')
    print(f"scenarios = {json.dumps(scenarios)}")
