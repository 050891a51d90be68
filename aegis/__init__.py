"""Athena's policy: pure decisions, each with a reason. `evaluate` is the only way to get one."""

from aegis._bridge import BridgeAction, BridgeRules
from aegis._decision import Decision, Outcome
from aegis._evaluate import evaluate
from aegis._profiles import PROFILES, Access, Profile
from aegis._questions import Fallback, Launch, Merge, Origin, Places, Question, Repair, Rerun, RunCommand, Start

__all__ = [
    "PROFILES",
    "Access",
    "BridgeAction",
    "BridgeRules",
    "Decision",
    "Fallback",
    "Launch",
    "Merge",
    "Origin",
    "Outcome",
    "Places",
    "Profile",
    "Question",
    "Repair",
    "Rerun",
    "RunCommand",
    "Start",
    "evaluate",
]
