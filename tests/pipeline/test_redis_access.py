"""A Redis that demands TLS and a password, for both the cache and Celery."""

import socket
import subprocess

import pytest
import trustme

from docportrait.cache.client import Cache
from docportrait.cache.settings import RedisSettings
from docportrait.cluster.pages import PAGE
from docportrait.errors import InputError, UnavailableError
from docportrait.sandbox.packages import installed
from tests.support.deployments import access, days_ago, wait_for

PASSWORD = "p@ss/w:rd#1"


@pytest.fixture
def secured(tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "server.pem")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    tls = ["--tls-port", str(port), "--tls-cert-file", "server.pem", "--tls-key-file", "server.pem"]
    options = ["--bind", "127.0.0.1", "--port", "0", *tls, "--tls-auth-clients", "no", "--requirepass", PASSWORD]
    program = installed("redis", ["redis-server >=7"]) / "bin/redis-server"
    with subprocess.Popen([program, *options, "--save", ""], cwd=tmp_path, stdout=subprocess.PIPE) as server:
        assert any(b"Ready to accept" in line for line in server.stdout)
        yield f"rediss://127.0.0.1:{port}/0"
        server.kill()


def test_tls_is_verified_and_the_password_never_shows(secured, new_stack, tmp_path):
    with pytest.raises(UnavailableError, match="certificate verify failed"):
        Cache(RedisSettings(url=secured, password=PASSWORD), "any").ping()
    with pytest.raises(InputError, match="refused the login"):
        Cache(RedisSettings(url=secured, password="wrong", ca_file=tmp_path / "ca.pem"), "any").ping()

    stack = new_stack(redis_url=secured, redis=f'password = "{PASSWORD}"\nca_file = "{tmp_path}/ca.pem"')
    stack.prepare([access(str(n), f"{days_ago(1)}T1{n % 2}:00:00Z") for n in range(PAGE + 2)])
    with stack.celery("worker"):  # a day of two ranges, so that they go as a group
        wait_for(stack.processes)
        done = stack.command("backfill")
    assert stack.unscored() == 0 and "Trying again" not in done.stderr
    assert "w:rd" not in done.stdout + done.stderr
