import os
import socket
import subprocess
import sys

import pytest

# Listens until its input closes. As root it may first become an ordinary account.
SERVER = """
import ctypes, os, socket, sys
from docportrait.sandbox.isolation import isolate
if user := int(sys.argv[1]):
    os.setgid(user), os.setuid(user)
    ctypes.CDLL(None).prctl(4, 1)  # a change of account takes away its own files in /proc
before = os.getuid()
isolate()
server = socket.create_server(("127.0.0.1", 0))
socket.socket().connect(server.getsockname())
print(server.getsockname()[1], os.getuid() == before, flush=True)
sys.stdin.read()
"""


@pytest.mark.parametrize("user", [0, 54321][: 1 if os.geteuid() else 2])
def test_an_isolated_server_answers_its_own_process_and_no_other(user):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", SERVER, str(user)], text=True, **pipes) as process:
        port, same_account = process.stdout.readline().split()
        with socket.socket() as outsider:
            reached = outsider.connect_ex(("127.0.0.1", int(port))) == 0
        _, said = process.communicate()
    assert same_account == "True"
    assert reached == ("any local user can read" in said)
    if reached:
        pytest.skip("this system allows no network namespace")
