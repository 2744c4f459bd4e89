"""An adapter that puts each HTTP server behind the bridge, and drives another adapter."""

import json
import os
import queue
import re
import shutil
import subprocess
import sys
import threading
import urllib.error
import urllib.request
from pathlib import Path
from typing import IO, Any

Json = dict[str, Any]

REFERENCE = shutil.which("hostcheck-reference") or "hostcheck-reference"
FILE = Path.home() / "bridge.toml"
# Far above the ids that hostcheck gives.
OWN_ID = 10**9
LOGIN_SECONDS = 20
LACKS = {
    "client-credentials": "The bridge logs in only for a user.",
    "header-variables": "The bridge's file holds each key, so that the host has no variable.",
    "bearer-token": "The bridge's file holds each key, so that the host has no variable.",
    "legacy-sse": "The bridge speaks streamable HTTP only.",
    "project": "A project's servers are not behind the bridge.",
    "remove-server": "The host cannot remove the bridge's file.",
}

own_replies: queue.Queue[Json] = queue.Queue()


class StayPut(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *_: Any) -> None:
        return None


def table_for(server: Json) -> list[str]:
    """Takes from `server` all that is the bridge's to know. A JSON string is a TOML string too."""
    lines = [f"[servers.{server['name']}]"]
    for key, source in {"url": "url", "headers_helper": "helper_command"}.items():
        if (value := server.pop(source)) is not None:
            lines.append(f"{key} = {json.dumps(value)}")
    for name, value in server["headers"].items():
        lines.append(f"headers.{json.dumps(name)} = {json.dumps(value)}")
    server["headers"] = {}
    if client := server.pop("oauth_client", None):
        keys = {"client_id": "id", "client_secret": "secret", "issuer": "issuer"}
        lines += [f"oauth.{key} = {json.dumps(client[source])}" for key, source in keys.items()]
    return lines


def put_behind_bridge(setup: Json) -> None:
    lines = ["format = 1", f"working_directory = {json.dumps(setup['working_directory'])}"]
    for server in setup["servers"]:
        if server["url"]:
            lines += table_for(server)
            server["argv"] = bridge_to(server["name"])
    FILE.touch(mode=0o600)
    FILE.write_text("\n".join(lines))


def bridge_to(server: str, *options: str) -> list[str]:
    return [REFERENCE, "bridge", server, "--config", str(FILE), *options]


def visit(page: str) -> None:
    """Opens the login page as a browser would, and follows it back to the bridge."""
    opener = urllib.request.build_opener(StayPut)
    try:
        opener.open(page)
    except urllib.error.HTTPError as answer:
        opener.open(answer.headers["location"] or page)


def log_in(server: str) -> Json:
    """Runs the bridge with `--login` on a terminal, as its manual says."""
    keyboard, terminal = os.openpty()
    command = bridge_to(server, "--login")
    with subprocess.Popen(command, stdin=terminal, stderr=subprocess.PIPE, text=True) as bridge:
        timer = threading.Timer(LOGIN_SECONDS, bridge.kill)
        timer.start()
        said = ""
        for line in bridge.stderr or []:
            said += line
            if page := re.search(r"log in at (\S+)", line):
                try:
                    visit(page[1])
                except (OSError, ValueError):
                    bridge.kill()
        timer.cancel()
    os.close(keyboard)
    os.close(terminal)
    return {"outcome": "refused" if bridge.returncode else "done", "text": said}


def log_out(server: str) -> Json:
    command = bridge_to(server, "--logout")
    ended = subprocess.run(command, check=False, capture_output=True, text=True)
    text = ended.stdout + ended.stderr
    return {"outcome": "refused" if ended.returncode else "done", "text": text}


def answer(reply: Json) -> None:
    sys.stdout.write(json.dumps(reply) + "\n")
    sys.stdout.flush()


def pass_replies_on(replies: IO[str]) -> None:
    for line in replies:
        reply = json.loads(line)
        if hello := reply.get("hello"):
            offered = {*hello["capabilities"], "oauth-client"}
            hello["capabilities"] = sorted(offered - LACKS.keys())
            hello["declares"]["lacks"] |= LACKS
            hello["declares"].pop("project", None)
            hello["profiles"] = [name for name in hello["profiles"] if name != "project"]
        reply.get("configuration", []).append(str(FILE))
        if reply["id"] == OWN_ID:
            own_replies.put(reply)
        else:
            answer(reply)


def pass_requests_on(host: IO[str]) -> None:
    has_new_login = False
    for line in sys.stdin:
        message = json.loads(line)
        request = message["request"]
        if own_work := {"log_in": log_in, "log_out": log_out}.get(request["op"]):
            answer({"id": message["id"], **own_work(request["server"])})
            has_new_login |= own_work is log_in
            continue
        # The host gave up on a bridge that had no login yet, so its user starts it again.
        if has_new_login and request["op"] != "shutdown":
            print(json.dumps({"id": OWN_ID, "request": {"op": "restart"}}), file=host, flush=True)
            own_replies.get()
            has_new_login = False
        if "setup" in request:
            put_behind_bridge(request["setup"])
        print(json.dumps(message), file=host, flush=True)


with subprocess.Popen(
    sys.argv[1:], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
) as adapter:
    assert adapter.stdin
    passing = threading.Thread(target=pass_replies_on, args=[adapter.stdout])
    passing.start()
    pass_requests_on(adapter.stdin)
    adapter.stdin.close()
    passing.join()
