import subprocess
import sys

import pytest


@pytest.mark.real
@pytest.mark.timeout(600)
def test_a_short_storm_breaks_no_invariant():
    command = [sys.executable, "-m", "harness.drill", "--executions", "150", "--tasks", "15"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "PASS 150 executions are recorded and ended" in done.stdout
