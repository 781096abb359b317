"""One request: who answers it, how long to keep trying, and what to tell the operator when it fails."""

import random
import time
from collections.abc import Iterator
from functools import cached_property
from typing import Any
from urllib.parse import urlencode

from urllib3.exceptions import ConnectTimeoutError

from docportrait.cluster import engines
from docportrait.cluster.settings import ClusterSettings
from docportrait.errors import DocportraitError, InputError, UnavailableError

BUSY = frozenset({429, 502, 503, 504})

_FIXES = {
    401: " Check the credentials in [cluster].",
    403: " Check the account's role against deploy/roles/, and the index's blocks.",
}


class RefusedError(DocportraitError):
    """The cluster understood and said no. The same call will fail again."""

    def __init__(self, status: int, type: str, reason: str) -> None:
        super().__init__(status, type, reason)
        self.status, self.type, self.reason = status, type, reason

    def __str__(self) -> str:
        missing = " Check the index's name, or run `docportrait install`." * (self.type == "index_not_found_exception")
        fix = _FIXES.get(self.status, missing)
        return f"The cluster refused a request ({self.status} {self.type}): {self.reason.rstrip('.')}.{fix}"


def attempts(seconds: float) -> Iterator[None]:
    """Yields at once, and then after pauses that double, with jitter so that workers do not return together."""
    yield
    deadline, pause = time.monotonic() + seconds, 0.05
    while (left := deadline - time.monotonic()) > 0:
        time.sleep(min(left, pause * random.uniform(0.5, 1.5)))
        pause = min(2 * pause, 4)
        yield


def describe(error: Any) -> tuple[str, str]:
    """The type and reason of an error in a reply. A failed search keeps the telling one in `root_cause`."""
    if not isinstance(error, dict):
        return "error", str(error)[:300]
    cause = (error.get("root_cause") or [error])[0]
    deeper = cause.get("caused_by", {}).get("reason")
    return cause.get("type", "error"), f"{cause.get('reason')}{f': {deeper}' if deeper else ''}"[:600]


def status_of(status: int, kind: str, reason: str) -> int:
    """Document- and field-level security refuse an update with 400 in Elasticsearch, and with 500 in OpenSearch."""
    refused = kind == "security_exception" and (status == 400 or reason.startswith("Update is not supported"))
    return 403 if refused else status


class Transport:
    """Connects at its first use. Threads may share it; a forked process needs its own."""

    def __init__(self, settings: ClusterSettings) -> None:
        self.settings = settings

    @cached_property
    def engine(self) -> engines.Engine:
        """At the first contact, silence most likely means a wrong address, so it gets one more try at most."""
        for tried, _ in enumerate(attempts(self.settings.retry_seconds)):
            try:
                reply, engine = engines.greet(self.settings)
            except engines.NO_ANSWER as error:
                failure, again = self._unreachable(error), not (tried or isinstance(error, ConnectTimeoutError))
            else:
                if reply.status == 200 and reply.body.lstrip().startswith(b"{") and b'"version"' in reply.body:
                    return engine
                failure, again = self._failure(reply), reply.status in BUSY
                if reply.status < 429 and reply.status not in (401, 403):
                    url = self.settings.url
                    failure = InputError(
                        f"{url} answers, but not as Elasticsearch or OpenSearch does. Check cluster.url."
                    )
            if not again:
                break
        raise failure

    @cached_property
    def _send(self) -> engines.Send:
        return engines.open_client(self.settings, self.engine)

    def call(
        self, method: str, path: str, body: bytes | None, params: dict[str, Any], repeatable: bool = True
    ) -> bytes:
        """The unparsed body of a successful reply. A request that is not repeatable is resent only after a 429.

        It is empty if an earlier try, whose answer was lost, turns out to have created or deleted the thing.
        """
        query = urlencode({key: _spell(value) for key, value in params.items() if value is not None})
        target = f"/{path.lstrip('/')}{'?' * bool(query)}{query}"
        kind = "application/x-ndjson" if path.endswith(("_bulk", "_msearch")) else "application/json"
        send, maybe_done = self._send, False
        for _ in attempts(self.settings.retry_seconds):
            try:
                reply = send(method, target, kind, body)
            except engines.NO_ANSWER as error:
                failure, again, maybe_done = self._unreachable(error), repeatable, True
            else:
                if reply.status < 300:
                    return reply.body
                failure, again = self._failure(reply), reply.status in (BUSY if repeatable else (429,))
                if maybe_done and _is_done(method, failure):
                    return b""
                maybe_done |= reply.status >= 500
            if not again:
                break
        raise failure

    def _unreachable(self, error: BaseException) -> DocportraitError:
        url = " or ".join(self.settings.urls)
        while deeper := next((e for e in (*error.args, error.__cause__) if isinstance(e, BaseException)), None):
            error = deeper
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            return InputError(
                f"The certificate of {url} is not trusted ({getattr(error, 'verify_message', error)}). "
                "Set cluster.ca_file to the authority that signed it, and use a host name that it lists."
            )
        return UnavailableError(
            f"No answer from the cluster at {url}: {error}. Check that it is running, that cluster.url has the "
            "right scheme, host and port, and whether it asks for a client certificate."
        )

    def _failure(self, reply: engines.Reply) -> DocportraitError:
        try:
            kind, reason = describe(engines.parse(reply.body)["error"])
        except ValueError, LookupError, TypeError:  # a proxy's page, which may echo our headers, or no body
            kind, reason = "error", "no reason given"
        status = status_of(reply.status, kind, reason)
        if status >= 500 or status in (408, 429) or kind == "search_context_missing_exception":
            return UnavailableError(
                f"The cluster at {self.settings.url} is busy or failing ({status} {kind}): {reason}. "
                "Check its health and try again."
            )
        return RefusedError(status, kind, reason)


def _is_done(method: str, failure: DocportraitError) -> bool:
    """Whether this is how the cluster refuses to create or delete something a second time."""
    if not isinstance(failure, RefusedError):
        return False
    return failure.status == 404 if method == "DELETE" else failure.type == "resource_already_exists_exception"


def _spell(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return ",".join(value) if isinstance(value, list | tuple) else str(value)
