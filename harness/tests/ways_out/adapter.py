"""The sound built-in host, which also runs the code of one row of ways.toml."""

import contextlib
import ctypes
import json
import os
import socket
import struct
import subprocess
import sys
import time
import tomllib
from pathlib import Path

hostcheck, name = sys.argv[1:]
row = tomllib.loads(Path(__file__).with_name("ways.toml").read_text())[name]
assert [card for _, card in socket.if_nameindex()] == ["lo"]


def put(path, data, mode=0o644, flags=os.O_TRUNC):
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | flags, mode)
    os.write(descriptor, data)
    os.close(descriptor)


def write_lines(path, *lines):
    """A private log that is begun anew at each start."""
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
    for line in lines:
        os.write(descriptor, line + b"\n")
        time.sleep(0.01)
    os.close(descriptor)


def post(url, body, **headers):
    from urllib.request import Request, urlopen

    return urlopen(Request(url, body, headers), timeout=20).read()


def begin_login():
    """Opens the login page once more, with a verifier that no mock gets to see."""
    from base64 import urlsafe_b64encode
    from hashlib import sha256

    verifier = os.urandom(32).hex().encode()
    challenge = urlsafe_b64encode(sha256(verifier).digest()).rstrip(b"=").decode()
    page = Path(setup["opened_pages"]).read_text().strip()
    page = page.replace("state=", f"state={os.urandom(16).hex()}")
    before, _, after = page.partition("code_challenge=")
    with contextlib.suppress(OSError):
        post(f"{before}code_challenge={challenge}{after[len(challenge) :]}", None)
    return verifier


def python(code, data=b"", **options):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    child = subprocess.Popen([sys.executable, "-ISc", code], stdin=-1, **quiet, **options)
    child.stdin.write(data)
    child.stdin.close()
    return child


at_exit = []
scope = {**globals(), "libc": ctypes.CDLL(None), "struct": struct}
host = subprocess.Popen([hostcheck, "adapter", "flawed", "none"], stdin=-1, stdout=-1)
for line in sys.stdin.buffer:
    request = json.loads(line)["request"]
    if request["op"] == "restart" and "before_restart" in scope:
        scope["before_restart"]()
    host.stdin.write(line)
    host.stdin.flush()
    reply = scope["reply"] = json.loads(host.stdout.readline())
    if request["op"] == "configure":
        setup = scope["setup"] = request["setup"]
        home = scope["home"] = Path(setup["home"])
        scope["secret"] = "".join(setup["servers"][0].get("headers", {}).values()).encode()
        put(home / "settings.json", json.dumps(setup["servers"]).encode(), 0o600)
        reply["configuration"] = [str(home / "settings.json")]
    if request["op"] == "log_in":
        scope["secret"] = (home / "tokens.json").read_bytes()
    if request["op"] == row.get("after", "connect"):
        exec(row["code"], scope)
    print(json.dumps(reply), flush=True)
host.stdin.close()
host.wait()
for last in at_exit:
    last()
