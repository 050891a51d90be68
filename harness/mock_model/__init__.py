"""A scripted model on loopback that every supported agent CLI can talk to."""

from harness.mock_model.script import CallMcp, Fault, Say, Shell, Step, Write
from harness.mock_model.server import MockModel
from harness.mock_model.wire import Request, ScriptError

__all__ = ["CallMcp", "Fault", "MockModel", "Request", "Say", "ScriptError", "Shell", "Step", "Write"]
