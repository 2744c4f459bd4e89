"""What the bridge adds to a call, and its memory after many, of which one in ten is cancelled."""

import itertools
import socket
import statistics
import subprocess
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import IO

CALLS = 100_000
CALL = b'{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"probe"}}'
HANGS = CALL.replace(b"probe", b"hang").replace(b'"id":1', b'"id":2')
CANCEL = b'{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":2}}'
RESULT = b'{"jsonrpc":"2.0","id":1,"result":{"content":[]}}'
hanging = threading.Semaphore(0)


def message(first_line: bytes, body: bytes) -> bytes:
    head = b"%s\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n"
    return head % (first_line, len(body)) + body


def read_body(stream: IO[bytes]) -> bytes:
    length = 0
    while line := stream.readline().strip():
        name, _, value = line.partition(b":")
        if name.lower() == b"content-length":
            length = int(value)
    return stream.read(length)


def answer_calls(connection: socket.socket) -> None:
    with connection, connection.makefile("rb") as stream:
        while body := read_body(stream):
            if body == HANGS:
                hanging.release()
            else:
                connection.sendall(message(b"HTTP/1.1 200 OK", RESULT))


def serve(listener: socket.socket) -> None:
    while True:
        threading.Thread(target=answer_calls, args=[listener.accept()[0]], daemon=True).start()


def median_ms(call: Callable[[], bytes]) -> float:
    times = []
    for _ in range(CALLS * 9 // 10):
        started = time.perf_counter()
        answer = call()
        times.append(time.perf_counter() - started)
        assert answer.strip() == RESULT, answer
    return statistics.median(times) * 1000


def direct_ms(port: int) -> float:
    connection = socket.create_connection(("127.0.0.1", port))
    stream = connection.makefile("rb")

    def call() -> bytes:
        connection.sendall(message(b"POST /mcp HTTP/1.1", CALL))
        return read_body(stream)

    return median_ms(call)


def bridged_ms_and_mib(port: int) -> tuple[float, float]:
    command = ["hostcheck-reference", "bridge", f"http://127.0.0.1:{port}/mcp"]
    command += ["--helper", """echo '{"X-Key": "made-up"}'"""]
    numbers = itertools.count()
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as bridge:

        def call() -> bytes:
            assert bridge.stdin and bridge.stdout
            if next(numbers) % 9 == 0:
                bridge.stdin.write(HANGS + b"\n")
                bridge.stdin.flush()
                hanging.acquire()
                bridge.stdin.write(CANCEL + b"\n")
            bridge.stdin.write(CALL + b"\n")
            bridge.stdin.flush()
            return bridge.stdout.readline()

        taken_ms = median_ms(call)
        descriptors = len(list(Path(f"/proc/{bridge.pid}/fd").iterdir()))
        print(f"bridge: {descriptors} descriptors after {CALLS} calls")
        status = Path(f"/proc/{bridge.pid}/status").read_text()
    return taken_ms, int(status.partition("VmHWM:")[2].split()[0]) / 1024


if __name__ == "__main__":
    server = socket.create_server(("127.0.0.1", 0))
    threading.Thread(target=serve, args=[server], daemon=True).start()
    direct = direct_ms(server.getsockname()[1])
    bridged, mib = bridged_ms_and_mib(server.getsockname()[1])
    print(f"bridge: adds {bridged - direct:.2f} ms to {direct:.2f} ms, in {mib:.0f} MiB")
