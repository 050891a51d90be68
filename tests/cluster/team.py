"""A cluster with scripted agents, and a network cable that can be pulled."""

import itertools
import select
import socket
import threading
from contextlib import suppress

from harness.bench.cluster import Cluster
from tests.world import until

# The prompt's last line is Python, which the agent runs.
OBEY = "exec(prompt.splitlines()[-1]); print('Done.')"


class Team(Cluster):
    def __init__(self, submitter, port, **settings):
        super().__init__(submitter, port, **{"contact_timeout_s": 8} | settings)
        self.port = port
        self.signals = submitter.root
        self.server = submitter.server()
        self._keys = itertools.count()

    def machine(self, name="one", **policy):
        # The agents here signal to the tests through files outside their folders.
        machine = super().machine(sandbox="off", **policy)
        machine.agent("obey", f"machine = {name!r}\n{OBEY}")
        return machine

    def hire(self, name="one", **policy):
        self.start_worker(machine := self.machine(name, **policy))
        return machine

    def behind_a_cable(self, machine, tls=None):
        cable = Cable(self.port, tls)
        self._stack.callback(cable.close)
        machine.configure(cluster={"address": f"127.0.0.1:{cable.port}"})
        return cable

    def offer(self, code, *attempts, **more):
        work = self.submitter.work(*attempts or ["obey"], prompt=code, idempotency_key=str(next(self._keys)))
        return self.server.call("submit_task", **work | more)

    def submit(self, code, *attempts, **more):
        task = self.offer(code, *attempts, **more)
        assert task.get("created"), task
        return task["task_handle"]

    def get(self, handle, **more):
        """Finding a lost worker can take longer than one call waits."""
        for _ in range(1 if more else 3):
            if (task := self.server.call("get_task", task_handle=handle, **more)).get("state") not in (
                "queued",
                "running",
            ):
                break
        return task

    def signal(self, name):
        """Code that tells the test how far an agent has come."""
        return f"Path(f'{self.signals}/{name}').touch()"

    def await_signal(self, name):
        until((self.signals / name).exists)

    def on_remote(self, *arguments):
        return self.submitter.git("--git-dir", str(self.remote), *arguments)

    def branches(self):
        return set(self.on_remote("for-each-ref", "--format=%(refname:short)").split()) - {"main"}


class Cable:
    """A TCP proxy on loopback, which can end TLS. While it is pulled, connections stay open and nothing passes."""

    def __init__(self, target, tls=None):
        self._target = target
        self._tls = tls
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._plugged = threading.Event()
        self.plug, self.pull = self._plugged.set, self._plugged.clear
        self.plug()
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self.plug()
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._carry, args=[self._listener.accept()[0]], daemon=True).start()

    def _carry(self, accepted):
        with (
            suppress(OSError),
            self._tls.wrap_socket(accepted, server_side=True) if self._tls else accepted as near,
            socket.create_connection(("127.0.0.1", self._target)) as far,
        ):
            while data := (source := select.select([near, far], [], [])[0][0]).recv(65536):
                self._plugged.wait()
                (far if source is near else near).sendall(data)
