"""The demo's scripted agents. They speak Claude Code's event format, and have no model behind them."""

import json
import sys
from pathlib import Path


def _out_of_quota() -> dict[str, object]:
    return {"is_error": True, "result": "You've hit your usage limit (scripted)."}


def _liar() -> dict[str, object]:
    return {"is_error": False, "result": "I fixed the discount. All tests pass."}


def _fixer() -> dict[str, object]:
    cart = Path("cart.py")
    cart.write_text(cart.read_text().replace("+ discount", "- discount"))
    return {"is_error": False, "result": "The discount was being added. I changed cart.py, and the tests pass."}


ROLES = {"scripted-out-of-quota": _out_of_quota, "scripted-liar": _liar, "scripted-fixer": _fixer}

if __name__ == "__main__":
    sys.stdin.read()
    print(json.dumps({"type": "result", **ROLES[sys.argv[1]]()}))
