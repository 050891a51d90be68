"""Scripted agents that several tests use. Those that `emit` speak Claude Code's events."""

ECHO = "print(prompt)"
CRASH = "print('partial'); sys.exit('it broke')"
SLEEP = "time.sleep(300)"
QUOTA = """emit(type="result", is_error=True, result="You've hit your limit · resets in 3 hours"); sys.exit(1)"""
BUGGY = {
    "cart.py": "def total(price, off):\n    return price + off\n",
    "test_cart.py": (
        "import unittest\nfrom cart import total\n\n\nclass Test(unittest.TestCase):\n"
        "    def test_total(self):\n        self.assertEqual(total(10, 3), 7)\n"
    ),
}
FIX = "Path('cart.py').write_text('def total(price, off):\\n    return price - off\\n')"
CHECK = {"commands": ["python -m unittest"]}


def answers(text="Done.", cost=None, before=""):
    return f"""
{before}
emit(type="system", subtype="init", session_id="session-1")
usage = dict(input_tokens=10, output_tokens=2)
emit(type="result", is_error=False, result={text!r}, total_cost_usd={cost}, usage=usage)
"""


def steps(result):
    return [(attempt["provider"], attempt["state"], attempt.get("failure")) for attempt in result["attempts"]]
