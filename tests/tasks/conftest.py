import itertools

import pytest

# The prompt's last line is Python, which the agent runs.
OBEY = "exec(prompt.splitlines()[-1]); print('Done.')"


class Caller:
    def __init__(self, world):
        self.world = world
        self.server = world.server()
        self._keys = itertools.count()

    def submit(self, code, *attempts, **more):
        work = self.world.work(*attempts or ["obey"], prompt=code, idempotency_key=str(next(self._keys)))
        task = self.server.call("submit_task", **work | more)
        assert task.get("created"), task
        return task["task_handle"]

    def get(self, handle, **more):
        return self.server.call("get_task", task_handle=handle, **more)


@pytest.fixture
def caller(world):
    world.agent("obey", OBEY)
    # The agents here signal to the tests through files outside their folders.
    world.configure(policy={"sandbox": "off"})
    return Caller(world)
