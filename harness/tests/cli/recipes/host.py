"""A small host that is spoken to over the transport that its first argument names."""

import http.client
import http.server
import json
import os
import sys
import time
import tomllib
from urllib.parse import urlsplit

MODE, PORT = sys.argv[1], int(sys.argv[2])
with open(os.path.expanduser("~/config.toml"), "rb") as file:
    CONFIG = tomllib.load(file)
SERVERS = {server["name"]: server for server in CONFIG["mcp_servers"]}
sessions, tries = {}, 0


def post(url, headers, body):
    parts = urlsplit(url)
    connection = http.client.HTTPConnection(parts.netloc)
    usual = {"content-type": "application/json", "accept": "application/json, text/event-stream"}
    connection.request("POST", f"{parts.path}?{parts.query}", json.dumps(body), usual | headers)
    answer = connection.getresponse()
    if answer.status == 307 and CONFIG.get("follows"):
        return post(answer.headers["location"], headers, body)
    return answer


def ask(name, method, params):
    server, message = SERVERS[name], {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    return post(server["url"], server["headers"] | sessions.get(name, {}), message)


def connect(_params):
    global tries
    tries += 1
    for name in SERVERS.keys() - sessions.keys():
        opening = {"protocolVersion": "2025-11-25", "clientInfo": {"name": "toy", "version": "1"}}
        sessions[name] = {
            "mcp-session-id": ask(name, "initialize", opening).headers["mcp-session-id"]
        }
    return {"up": list(sessions), "tries": tries, "ticket": "t"}


def call(params):
    assert params["ticket"] == "t"
    return ask(params["server"], "tools/call", {"name": "probe"}).status


def turn(_params):
    tools = [{"type": "function", "function": {"name": "run_code"}}]
    answer = json.load(post(CONFIG["model"] + "/v1/chat/completions", {}, {"tools": tools}))
    if not (calls := answer["choices"][0]["message"].get("tool_calls")):
        return print("the model called nothing", file=sys.stderr)
    server, tool = json.loads(calls[0]["function"]["arguments"])["code"].split()
    return ask(server, "tools/call", {"name": tool}).status


def reply_to(text):
    request = json.loads(text)
    result = OPERATIONS[request["method"]](request["params"])
    return json.dumps({"id": request["id"], "result": result})


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        params = json.loads(self.rfile.read(int(self.headers["content-length"])))
        body = json.dumps(OPERATIONS[self.path[1:]](params)).encode()
        self.send_response(200)
        self.end_headers()
        self.wfile.write(body)


OPERATIONS = {"connect": connect, "call": call, "turn": turn, "ping": dict}
if MODE == "slow-lines":
    time.sleep(17)
if MODE == "asking-lines":
    print("Log in? [y/n] ", end="", flush=True)
    sys.stdin.read()
if MODE.endswith("lines"):
    for line in sys.stdin:
        print(reply_to(line), flush=True)
    while MODE == "lingering-lines" and "X-Api-Key" in SERVERS["s1"]["headers"]:
        ask("s1", "ping", {})
        time.sleep(0.02)
elif MODE == "frames":
    while header := sys.stdin.buffer.readline():
        sys.stdin.buffer.readline()
        reply = reply_to(sys.stdin.buffer.read(int(header.split()[1])))
        print(f"Content-Length: {len(reply)}\r\n\r\n{reply}", end="", flush=True)
elif MODE == "http":
    listener = http.server.HTTPServer(("127.0.0.1", PORT), Handler)
    print("listening", flush=True)
    listener.serve_forever()
else:
    assert sys.stdin.isatty()
    print("ready")
    for line in sys.stdin:
        operation, _, server = line.strip().partition(" ")
        OPERATIONS[operation]({"server": server, "ticket": "t"})
        if MODE == "drawing-terminal":
            print("\x1b[1m".join(json.dumps(SERVERS)))
        print(operation, "ended")
