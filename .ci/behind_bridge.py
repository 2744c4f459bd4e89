"""An adapter that puts each server with a helper behind the bridge, and drives another adapter."""

import json
import shutil
import subprocess
import sys
from typing import Any


def put_behind_bridge(server: dict[str, Any]) -> None:
    if server.get("url") and server.get("helper_command"):
        bridge = [shutil.which("hostcheck-reference"), "bridge", server["url"]]
        server["argv"] = [*bridge, "--policy=rotating", "--helper", server["helper_command"]]
        variables = server.pop("header_variables", {})
        for number, (header, value) in enumerate(server["headers"].items()):
            server.setdefault("variables", {})[f"HEADER_{number}"] = value
            variables[header] = f"HEADER_{number}"
        server["argv"] += [f"--header-env={header}={name}" for header, name in variables.items()]
        server["headers"] = {}
        if variable := server.get("bearer_token_variable"):
            with_bearer = f'BEARER="Bearer ${variable}" exec "$@" --header-env Authorization=BEARER'
            server["argv"] = ["sh", "-c", with_bearer, "sh", *server["argv"]]
        server["url"] = server["helper_command"] = server["bearer_token_variable"] = None


with subprocess.Popen(sys.argv[1:], stdin=subprocess.PIPE, text=True) as adapter:
    for line in sys.stdin:
        message = json.loads(line)
        for configured in message["request"].get("setup", {}).get("servers", []):
            put_behind_bridge(configured)
        print(json.dumps(message), file=adapter.stdin, flush=True)
