"""A scripted model on loopback that every supported agent CLI can talk to.

with MockModel([Write("a.txt", "hi\\n"), Shell("cat a.txt"), Say("Done.")]) as model:
    agent = mocked_agent("claude", home, model.url)
"""

from harness.mock_model.script import CallMcp, Fault, Say, Shell, Step, Write
from harness.mock_model.server import MockModel
from harness.mock_model.wire import Request

__all__ = ["CallMcp", "Fault", "MockModel", "Request", "Say", "Shell", "Step", "Write"]
