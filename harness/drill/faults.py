"""What goes wrong during the drill."""

import random
import shutil
import sqlite3
import subprocess
import time
from collections import Counter
from contextlib import closing, suppress
from threading import Event

import psutil

from harness.drill.load import FOLDERS, Client
from harness.world import World

DISK = "size=8g"
FAULTS = ("server", "worker", "warden", "lock", "disk", "folder")


class Faults:
    def __init__(self, world: World, clients: list[Client], chance: random.Random) -> None:
        self.count: Counter[str] = Counter()
        self._world = world
        self._clients = clients
        self._chance = chance

    def rage(self, kinds: list[str], over: Event) -> None:
        while not over.wait(self._chance.uniform(0.2, 1.0) * len(FAULTS) / len(kinds)):
            # Each kind comes once before any comes twice, so that a short drill has them all.
            kind = min(self._chance.sample(kinds, len(kinds)), key=lambda kind: self.count[kind] > 0)
            with suppress(psutil.Error, IndexError):  # There was none to kill just then.
                getattr(self, f"_{kind}")()
                self.count[kind] += 1

    def _servers(self, clients: list[Client]) -> list[psutil.Process]:
        servers = [each.server.process for each in clients if each.server]
        return [psutil.Process(server.pid) for server in servers if server.poll() is None]

    def _server(self) -> None:
        # The first one lives throughout, to show whether its memory and descriptors stay flat.
        self._chance.choice(self._servers(self._clients[1:])).kill()

    def _worker(self) -> None:
        self._chance.choice(self._world.workers()).kill()

    def _warden(self) -> None:
        owners = [*self._servers(self._clients), *self._world.workers()]
        self._chance.choice(
            [each for owner in owners for forker in owner.children() for each in forker.children()]
        ).kill()

    def _lock(self) -> None:
        with suppress(sqlite3.Error), closing(sqlite3.connect(self._world.state / "athena.db")) as database:
            database.execute("BEGIN IMMEDIATE")
            time.sleep(0.4)

    def _disk(self) -> None:
        state = self._world.state
        subprocess.run(
            ["mount", "-o", f"remount,size={shutil.disk_usage(state).used + 65536}", state], capture_output=True
        )
        time.sleep(0.4)
        subprocess.run(["mount", "-o", f"remount,{DISK}", state], check=True)

    def _folder(self) -> None:
        folder = self._world.project / f"folder-{self._chance.randrange(FOLDERS)}"
        shutil.rmtree(folder, ignore_errors=True)
        time.sleep(0.2)
        folder.mkdir(exist_ok=True)
