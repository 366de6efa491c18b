"""Runs a command in bubblewrap, and is its only way onto the network.

Run as `python -I -S proxy.py PLAN_FILE COMMAND…`. It is the keeper's child, so the way stays open
while no host is there. Like the keeper it uses the standard library alone, and imports it now.

The sandbox has a network of its own with nothing on it. So this file runs a second time, inside,
where it opens the ports, hands them out, and then becomes the command.
"""

from __future__ import annotations

import contextlib
import encodings.idna  # noqa: F401  (or the first connection would import it)
import json
import os
import re
import signal
import socket
import sys
import threading
from binascii import b2a_base64
from typing import Any

INSIDE = "--inside"
BLOCKED = "blocked"  # the key of a report to the keeper
LOOPBACK = {"localhost": "127.0.0.1", "127.0.0.1": "127.0.0.1", "::1": "::1"}
MAX_CONNECTIONS, MAX_HEAD_BYTES, MAX_REPORTS = 256, 64 * 1024, 20
PATIENCE_S = 30
REFUSAL = "The sandbox blocked a connection to {0}. To allow it: --allow-host {0}"

_REQUEST = re.compile(
    rb"(?P<method>[A-Z]+) (?P<scheme>http://)?(?P<host>[\w.-]{1,254}|\[[0-9A-Fa-f:.]+\])"
    rb"(?::(?P<port>\d{1,5}))?(?P<path>[/?]\S*)? (?P<version>HTTP/1\.[01])"
)
_OWN_HEADER = re.compile(rb"(?i)(connection|proxy-connection|proxy-authorization):")
# This machine, and the link-local addresses on which a cloud gives out the machine's own keys.
_NEAR = re.compile(r"(::ffff:)?(127|0|169\.254)\..*|::1?|fe[89ab].*|fd00:ec2::254")

Host = tuple[str, int | None]


def is_listed(hosts: list[Host], name: str, port: int) -> bool:
    return any(
        (name.endswith(host[1:]) if host.startswith("*.") else name == host) and own in (None, port)
        for host, own in hosts
    )


def connect(name: str, port: int) -> socket.socket:
    """Only its address reaches this machine, since whoever owns a name can point it here."""
    error = OSError(f"{name} leads to this machine")
    for *_, (address, *_) in socket.getaddrinfo(name, port, type=socket.SOCK_STREAM):
        if name in (address, "localhost") or not _NEAR.fullmatch(str(address)):
            try:
                return socket.create_connection((str(address), port), PATIENCE_S)
            except OSError as failure:
                error = failure
    raise error


def pour(source: socket.socket, sink: socket.socket) -> None:
    how = socket.SHUT_RDWR
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
        how = socket.SHUT_WR
    with contextlib.suppress(OSError):
        sink.shutdown(how)


def join(client: socket.socket, server: socket.socket) -> None:
    client.settimeout(None)
    server.settimeout(None)
    back = threading.Thread(target=pour, args=(server, client), daemon=True)
    back.start()
    pour(client, server)
    back.join()


def refuse(client: socket.socket, status: str, text: str) -> None:
    head = f"HTTP/1.1 {status}\r\nContent-Length: {len(text) + 1}\r\nConnection: close"
    client.sendall(f"{head}\r\n\r\n{text}\n".encode("ascii", "replace"))


class Proxy:
    def __init__(self, plan: dict[str, Any]) -> None:
        self._hosts: list[Host] = plan["hosts"]
        self._report_to: str | None = plan["report_to"]
        self._reported: set[str] = set()
        self._room = threading.Semaphore(MAX_CONNECTIONS)
        self._upstreams: dict[str, list[Any]] = plan["upstreams"]  # the user's own, by scheme
        self._direct: list[Host] = plan["direct"]

    def accept(self, listener: socket.socket, forwarded: Host | None) -> None:
        while self._room.acquire():
            with contextlib.suppress(ConnectionError):
                asked = (listener.accept()[0], forwarded)
                threading.Thread(target=self._serve, args=asked, daemon=True).start()

    def _serve(self, client: socket.socket, forwarded: tuple[str, int] | None) -> None:
        with contextlib.suppress(OSError, ValueError), client:
            if forwarded:
                with connect(*forwarded) as server:
                    join(client, server)
            else:
                self._answer(client)
        self._room.release()

    def _answer(self, client: socket.socket) -> None:
        client.settimeout(PATIENCE_S)
        data = b""
        while b"\r\n\r\n" not in data and len(data) < MAX_HEAD_BYTES:
            if not (more := client.recv(65536)):
                return
            data += more
        head, is_whole, body = data.partition(b"\r\n\r\n")
        first, *headers = head.split(b"\r\n")
        asked = _REQUEST.fullmatch(first)
        if not (is_whole and asked and (asked["method"] == b"CONNECT") != bool(asked["scheme"])):
            refuse(client, "400 Bad Request", "This is the sandbox's HTTP proxy.")
            return
        host, port = asked["host"].decode().lower().removesuffix("."), int(asked["port"] or 80)
        if not is_listed(self._hosts, name := host.strip("[]"), port):
            named = host if port in (80, 443) else f"{host}:{port}"
            self._report(named)
            refuse(client, "403 Forbidden", REFUSAL.format(named))
            return
        upstream = self._upstreams.get("http" if asked["scheme"] else "https")
        if name == "localhost" or _NEAR.fullmatch(name) or is_listed(self._direct, name, port):
            upstream = None
        try:
            server = socket.create_connection(upstream[0]) if upstream else connect(name, port)
        except OSError as error:
            refuse(client, "502 Bad Gateway", f"{host} cannot be reached: {error}")
            return
        # One request to a connection, since the next could be for another host.
        headers = [each for each in headers if not _OWN_HEADER.match(each)]
        headers += [b"Connection: close"] if asked["scheme"] else []
        if upstream and upstream[1]:
            login = b2a_base64(upstream[1].encode(), newline=False)
            headers.append(b"Proxy-Authorization: Basic " + login)
        elif not upstream:
            first = b" ".join((asked["method"], asked["path"] or b"/", asked["version"]))
        with server:
            if upstream or asked["scheme"]:
                server.sendall(b"\r\n".join([first, *headers, b"", body]))
            else:
                client.sendall(b"HTTP/1.1 200 Connected\r\n\r\n")
                server.sendall(body)
            join(client, server)

    def _report(self, host: str) -> None:
        if host in self._reported or len(self._reported) >= MAX_REPORTS:
            return
        self._reported.add(host)
        os.write(2, f"{REFUSAL.format(host)}\n".encode())
        if self._report_to:
            with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX) as keeper:
                keeper.settimeout(PATIENCE_S)
                keeper.connect(self._report_to)
                keeper.sendall(json.dumps({BLOCKED: host}).encode() + b"\n")


def inside(way_out: str, errors: str, forwarded: str, *command: str) -> None:
    """A port of this machine's loopback is opened as itself, since few programs proxy those."""
    os.dup2(int(errors), 2)
    os.close(int(errors))
    ports = json.loads(forwarded)
    listeners = []
    for host, port in [] if ports is None else [*ports, ("localhost", 0)]:
        family = socket.AF_INET6 if host == "::1" else socket.AF_INET
        try:
            listeners.append(socket.create_server((LOOPBACK[host], port), family=family))
        except OSError as error:
            sys.exit(f"The sandbox cannot offer {host}:{port}: {os.strerror(error.errno or 0)}.")
    with socket.socket(fileno=int(way_out)) as outside:
        socket.send_fds(outside, [b"."], [each.fileno() for each in listeners])
    if ports is None:  # all of the network
        become(command, {})
    url = f"http://127.0.0.1:{listeners[-1].getsockname()[1]}"
    own = dict.fromkeys(("http_proxy", "https_proxy", "all_proxy"), url)
    own["no_proxy"] = ",".join(LOOPBACK)
    own |= {name.upper(): value for name, value in own.items()} | {"NODE_USE_ENV_PROXY": "1"}
    become(command, own)


def become(command: list[str] | tuple[str, ...], more_env: dict[str, str]) -> None:
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    try:
        os.execve(command[0], command, os.environ | more_env)
    except OSError as error:
        sys.exit(f"{command[0]} cannot be run in the sandbox: {error.strerror}.")


def still_there(words: list[str]) -> list[str]:
    """Without the mounts over what is gone, as another program's socket may be at any time."""
    gone = {
        at + step
        for at, word in enumerate(words[:-2])
        if word == "--ro-bind-try" and words[at + 1] != words[at + 2]
        for step in (() if os.path.lexists(words[at + 2]) else range(3))
    }
    return [word for at, word in enumerate(words) if at not in gone]


def start(
    bubblewrap: list[str], forwarded: list[Host] | None, command: tuple[str, ...]
) -> tuple[int, list[int]]:
    """Its process and its listeners. bubblewrap's own errors are shown only if it is given up."""
    while True:
        (ours, theirs), errors, said = socket.socketpair(), os.dup(2), os.memfd_create("said")
        passed = (theirs.fileno(), errors)
        if not (pid := os.fork()):
            for each in passed:
                os.set_inheritable(each, True)
            os.dup2(said, 2)
            again = [sys.executable, "-I", "-S", __file__, INSIDE, *map(str, passed)]
            become([*bubblewrap, *again, json.dumps(forwarded), *command], {})
        theirs.close()
        os.close(errors)
        with ours, open(said, "rb") as record:
            has_begun, listeners, *_ = socket.recv_fds(ours, 1, len(forwarded or ()) + 1)
            if has_begun:
                return pid, listeners
            if (left := still_there(bubblewrap)) == bubblewrap:
                os.write(2, os.pread(record.fileno(), MAX_HEAD_BYTES, 0))
                return pid, []
        os.waitpid(pid, 0)
        bubblewrap = left


def main(plan_file: str, *command: str) -> None:
    with open(plan_file, "rb") as file:
        plan = json.load(file)
    os.unlink(plan_file)  # it may hold the login of the user's own proxy
    os.chdir(os.path.dirname(plan_file))  # its path may be too long for a socket
    hosts = plan["hosts"]  # None for all of the network
    named = {(LOOPBACK[host], port): (host, port) for host, port in hosts or () if host in LOOPBACK}
    forwarded: list[Host] = list(named.values())
    pid, listeners = start(plan["bubblewrap"], None if hosts is None else forwarded, command)
    for pipe in (0, 1):  # which are the command's alone
        os.dup2(os.open(os.devnull, os.O_RDWR), pipe)
    proxy = Proxy(plan)
    for listener, to in zip(listeners, [*forwarded, None], strict=False):
        serving = (socket.socket(fileno=listener), to)
        threading.Thread(target=proxy.accept, args=serving, daemon=True).start()
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    os._exit(status if status >= 0 else 128 - status)


if __name__ == "__main__":
    inside(*sys.argv[2:]) if sys.argv[1] == INSIDE else main(*sys.argv[1:])
