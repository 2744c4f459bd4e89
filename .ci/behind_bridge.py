"""An adapter that puts each server with a helper behind the bridge, and drives another adapter."""

import json
import shutil
import subprocess
import sys
import threading
from pathlib import Path
from typing import IO, Any

written: list[str] = []


def put_behind_bridge(server: dict[str, Any], setup: dict[str, Any]) -> None:
    if not (server.get("url") and server.get("helper_command")):
        return
    # A JSON string is a TOML string too.
    lines = ["format = 1", f"working_directory = {json.dumps(setup['working_directory'])}"]
    lines.append("[servers.only]")
    keys = {"url": "url", "headers_helper": "helper_command"}
    keys["bearer_token_env"] = "bearer_token_variable"
    for key, source in keys.items():
        if value := server.pop(source):
            lines.append(f"{key} = {json.dumps(value)}")
    for table, source in {"headers": "headers", "header_env": "header_variables"}.items():
        for name, value in server.pop(source, {}).items():
            lines.append(f"{table}.{json.dumps(name)} = {json.dumps(value)}")
    file = Path(setup["home"], f"bridge-{server['name']}.toml")
    file.touch(mode=0o600)
    file.write_text("\n".join(lines))
    written.append(str(file))
    server["argv"] = [shutil.which("hostcheck-reference"), "bridge", "only", "--config", str(file)]
    server["headers"] = {}


def pass_replies_on(replies: IO[str]) -> None:
    for line in replies:
        reply = json.loads(line)
        reply.get("configuration", []).extend(written)
        print(json.dumps(reply), flush=True)


with subprocess.Popen(
    sys.argv[1:], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
) as own:
    assert own.stdin
    passing = threading.Thread(target=pass_replies_on, args=[own.stdout])
    passing.start()
    for line in sys.stdin:
        message = json.loads(line)
        setup = message["request"].get("setup", {})
        for configured in setup.get("servers", []):
            put_behind_bridge(configured, setup)
        print(json.dumps(message), file=own.stdin, flush=True)
    own.stdin.close()
    passing.join()
