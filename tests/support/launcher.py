"""Starts `codex-review` by forking a process that has imported the SDKs, which is most of a small run's time.

`launcher.py serve SOCKET` is that process. `launcher.py run SOCKET CONSTANTS ARGUMENT...` stands in for the console
script: it hands over its environment and output, passes signals on, and exits as the fork does.
"""

import json
import os
import signal
import socket
import sys


def run(address, constants, *arguments):
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(address)
        socket.send_fds(server, [b"."], [0, 1, 2])
        server.sendall(json.dumps([dict(os.environ), os.path.realpath("."), constants, arguments]).encode() + b"\n")
        answers = server.makefile()
        pid = int(answers.readline())
        for passed_on in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(passed_on, lambda number, _: os.kill(pid, number))
        sys.exit(int(answers.readline() or 1))


def serve(address):
    import gc
    import importlib
    import pkgutil
    import select

    import reviewer.cli
    from reviewer.action.preload import preload
    from reviewer.config.settings import DEFAULT_MODEL
    from reviewer.engines.prices import calculate_cost
    from reviewer.engines.urls import OPENAI_URL

    preload()  # first, so that the SDKs are imported as in a real run
    for module in pkgutil.walk_packages(reviewer.__path__, "reviewer."):
        importlib.import_module(module.name)
    calculate_cost(DEFAULT_MODEL, OPENAI_URL, 1)  # loads the table
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    with socket.create_server(address, family=socket.AF_UNIX) as listener:
        print("ready", flush=True)
        while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:  # until the tests end
            with listener.accept()[0] as client:
                if not os.fork():
                    _become(client, reviewer.cli.main)


def _become(client, main):
    import pkgutil
    import threading

    os.setsid()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for number, given in enumerate(socket.recv_fds(client, 1, 3)[1]):
        os.dup2(given, number)
    env, cwd, constants, sys.argv[1:] = json.loads(client.makefile().readline())
    os.environ.clear()
    os.environ.update(env)
    os.chdir(cwd)
    for name, value in json.loads(constants).items():
        module, _, constant = name.rpartition(".")
        assert hasattr(pkgutil.resolve_name(module), constant), name
        setattr(pkgutil.resolve_name(module), constant, value)
    leave = os._exit
    os._exit = lambda code: (client.sendall(b"%d\n" % code), leave(code))
    threading.Thread(target=_die_with, args=(client,), daemon=True).start()
    client.sendall(b"%d\n" % os.getpid())
    main()


def _die_with(client):
    """When the client is killed, so is the fork, with its process group."""
    client.recv(1)
    os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    {"run": run, "serve": serve}[sys.argv[1]](*sys.argv[2:])
