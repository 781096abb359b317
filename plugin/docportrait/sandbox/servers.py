"""A real OpenSearch and a real Redis on loopback, with throwaway data. Tests can kill and restart them."""

import fcntl
import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, Self

from docportrait.errors import DocportraitError, InputError
from docportrait.sandbox.isolation import isolate
from docportrait.sandbox.packages import cache_folder, installed

# OpenSearch 2 needs Java's security manager, which went away in Java 24.
VERSIONS = {
    "3.5": (["opensearch 3.5.*", "openjdk >=21,<26"], ["-javaagent:{software}/agent/opensearch-agent.jar"]),
    "2.19": (["opensearch 2.19.*", "openjdk >=17,<24"], ["-Djava.security.manager=allow"]),
}
STOP_SIGNALS = (signal.SIGTERM, signal.SIGHUP)
_START_SECONDS = 300

# Holds a pipe from us, and kills the server when that closes without a line: so it dies even if we are killed.
_WATCHDOG = '{ (read -r _ <&3 || kill -KILL 0) & } 3<&0; exec "$@" </dev/null'


class Server(ABC):
    """`with` starts it, waits until it answers, and afterwards stops it and deletes its data."""

    scheme: str
    _hello: tuple[bytes, bytes]  # a request, and how the answer of a ready server begins

    def __init__(self, port: int = 0) -> None:
        self.port = _free_port(port)
        self.process: subprocess.Popen[bytes] | None = None
        self._kept = False
        runs = cache_folder() / "run"
        _sweep(runs)
        self.folder = Path(tempfile.mkdtemp(dir=runs))
        self._in_use = os.open(self.folder, os.O_RDONLY)
        fcntl.flock(self._in_use, fcntl.LOCK_EX)
        self.home = self.folder / "home"  # the only place where the server may write
        self.home.mkdir(0o700)
        self._account: dict[str, Any] = {}
        if os.geteuid() == 0:  # OpenSearch refuses to run as root
            nobody = pwd.getpwnam("nobody")
            self._account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            os.chown(self.home, nobody.pw_uid, nobody.pw_gid)
            self.folder.chmod(0o711)

    @abstractmethod
    def fetch(self) -> Path:
        """Installs the software if need be, and returns its folder."""

    @abstractmethod
    def _command(self) -> list[str]: ...

    @property
    def url(self) -> str:
        return f"{self.scheme}://127.0.0.1:{self.port}"

    def launch(self) -> None:
        """Starts it without waiting, on the port and data that it had before."""
        command = self._command()
        with (self.folder / "log").open("wb") as log:
            self.process = subprocess.Popen(
                ["/bin/sh", "-c", _WATCHDOG, "sh", *command],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                cwd=self.home,
                env={"PATH": os.defpath, "LC_ALL": "C.UTF-8"},
                pass_fds=[self._in_use],
                start_new_session=True,  # Ctrl-C reaches us alone, and we stop things in order
                **self._account,
            )

    def wait(self) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while not self._ready():
            self.check()
            if time.monotonic() > deadline:
                raise self._failure(f"did not answer within {_START_SECONDS} seconds")
            time.sleep(0.1)

    def start(self) -> None:
        self.launch()
        self.wait()

    def check(self) -> None:
        if self.process is None or self.process.poll() is not None:
            raise self._failure("stopped")

    def kill(self, how: signal.Signals = signal.SIGKILL) -> None:
        """Ends the process and keeps its data."""
        if self.process is not None:
            self.process.send_signal(how)
            self.process.wait()
            self.process.communicate()
            self.process = None

    def keep(self) -> int:
        """Lets it outlive this process, and returns its process id."""
        assert self.process and self.process.stdin
        os.write(self.process.stdin.fileno(), b"\n")
        self._kept = True
        return self.process.pid

    def close(self) -> None:
        if not self._kept:
            self.kill()
            shutil.rmtree(self.folder, ignore_errors=True)
        os.close(self._in_use)

    def __enter__(self) -> Self:
        with ExitStack() as on_failure:
            on_failure.callback(self.close)
            self.start()
            on_failure.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _ready(self) -> bool:
        request, expected = self._hello
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port), timeout=5) as connection:
            connection.sendall(request)
            return connection.recv(64).startswith(expected)
        return False

    def _failure(self, what: str) -> DocportraitError:
        lines = (self.folder / "log").read_text(errors="replace").splitlines()
        last = "\n".join([line for line in lines if not line.startswith("\t")][-8:])
        needs = "It needs 2 GB of free memory" + f", and `nobody` must be able to read {cache_folder()}" * bool(
            self._account
        )
        return DocportraitError(f"The sandbox's {type(self).__name__} {what}. {needs}. Its last words:\n{last}")


class OpenSearch(Server):
    scheme = "http"
    _hello = (
        b"GET /_cluster/health?wait_for_status=yellow&timeout=1s HTTP/1.1\r\nHost: sandbox\r\n\r\n",
        b"HTTP/1.1 200",
    )

    def __init__(self, port: int = 0, version: str | None = None, brief: bool = False) -> None:
        """`brief` does without Java's optimising compiler, which in a run of minutes costs more than it saves."""
        self.version, self._brief = version or os.environ.get("DOCPORTRAIT_OPENSEARCH") or "3.5", brief
        if self.version not in VERSIONS:
            raise InputError(f"The sandbox has no OpenSearch {self.version!r}. Choose {' or '.join(VERSIONS)}.")
        super().__init__(port)

    def fetch(self) -> Path:
        return installed(f"opensearch-{self.version}", VERSIONS[self.version][0])

    def _command(self) -> list[str]:
        """Java is called directly: the stock script starts two more JVMs only to work out these options."""
        prefix, options = self.fetch(), VERSIONS[self.version][1]
        software = prefix / "libexec/opensearch"
        (software / "plugins").mkdir(exist_ok=True)
        (software / "plugins").chmod(0o755)
        settings = {
            "path.data": self.home / "data",
            "path.logs": self.home / "logs",
            "node.name": "sandbox",
            "network.host": "127.0.0.1",
            "http.port": self.port,
            "transport.port": 0,
            "discovery.type": "single-node",
            "cluster.routing.allocation.disk.threshold_enabled": "false",
            "indices.breaker.total.use_real_memory": "false",  # it would count garbage that this collector leaves
        }
        # The config is copied by the server's own account, which writes a keystore beside it.
        return [
            *(
                "/bin/sh",
                "-c",
                'mkdir -p config tmp && cp "$0"/config/log4j2.properties config && exec "$@"',
                str(software),
            ),
            str(prefix / "lib/jvm/bin/java"),
            *("-Xms512m", "-Xmx2g", "-Xss1m", "-XX:+UseParallelGC", "-XX:-UsePerfData", "-XX:+UseTransparentHugePages"),
            *["-XX:TieredStopAtLevel=1", "-XX:ReservedCodeCacheSize=240m"] * self._brief,
            *(option.format(software=software) for option in options),
            *("-Dio.netty.noUnsafe=true", "-Dlog4j2.disable.jmx=true", "-Djna.nosys=true"),
            f"-Djava.io.tmpdir={self.home}/tmp",
            f"-Dopensearch.path.home={software}",
            f"-Dopensearch.path.conf={self.home}/config",
            "-Dopensearch.distribution.type=tar",
            *("-cp", f"{software}/lib/*", "org.opensearch.bootstrap.OpenSearch"),
            *(f"-E{key}={value}" for key, value in settings.items()),
        ]


class Redis(Server):
    """It saves nothing, so a restart empties it."""

    scheme = "redis"
    _hello = (b"PING\r\n", b"+PONG")

    @property
    def url(self) -> str:
        return f"{super().url}/0"

    def fetch(self) -> Path:
        return installed("redis", ["redis-server >=7"])

    def _command(self) -> list[str]:
        program = self.fetch() / "bin/redis-server"
        return [str(program), "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]


@contextmanager
def launched(
    version: str | None = None, port: int = 0, redis_port: int = 0, brief: bool = False, isolated: bool = False
) -> Iterator[tuple[OpenSearch, Redis]]:
    """Both servers, still starting: call `wait` on each. Being told to stop unwinds as Ctrl-C does.

    If `isolated`, only this process and its children can reach them, and they can reach nothing else.
    """
    with handling(signal.default_int_handler), ExitStack() as stack:
        stack.callback((opensearch := OpenSearch(port, version, brief)).close)
        stack.callback((redis := Redis(redis_port)).close)
        if isolated:
            opensearch.fetch()
            redis.fetch()
            isolate()
        opensearch.launch()
        redis.launch()
        yield opensearch, redis


@contextmanager
def handling(handler: Any, signals: Iterable[signal.Signals] = STOP_SIGNALS) -> Iterator[None]:
    with ExitStack() as stack:
        for number in signals:
            if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
                stack.callback(signal.signal, number, signal.signal(number, handler))
        yield


def _free_port(port: int) -> int:
    try:
        with socket.create_server(("127.0.0.1", port)) as probe:
            return int(probe.getsockname()[1])
    except OSError as error:
        raise InputError(f"Port {port} cannot be used: {os.strerror(error.errno or 0)}. Choose another.") from None


def _sweep(runs: Path) -> None:
    """Deletes the data of servers that were kept or orphaned and have since ended. A live one holds a lock."""
    for folder in runs.iterdir():
        with suppress(OSError), ExitStack() as stack:
            stack.callback(os.close, handle := os.open(folder, os.O_RDONLY))
            if os.fstat(handle).st_mtime < time.time() - 60:  # a new one may not be locked yet
                fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(folder)
