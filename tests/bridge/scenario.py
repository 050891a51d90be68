"""A day's work through the SDK's client, on any transport. The server needs allow_shell, and "auto" or "confirm"."""

_CART = "def total(prices):\n    return sum(prices) + 1\n"
_TEST = """\
import unittest
from cart import total

class Total(unittest.TestCase):
    def test_total(self):
        self.assertEqual(total([1, 2]), 3)
"""


async def work_on_a_project(client):
    async def call(tool, **arguments):
        result = await client.call_tool(tool, arguments)
        assert not result.is_error, result
        if token := (result.structured_content or {}).get("confirm_token"):
            return await call(tool, **arguments, confirm_token=token)
        return result.structured_content or result.content[0].text

    async def output_until(job_id, wanted):
        while wanted not in (reply := await call("job_output", job_id=job_id)).get("stdout", ""):
            assert reply["state"] == "running", reply

    await call("create_project", name="shop", files={"cart.py": _CART, "test_cart.py": _TEST})
    failed = await call("run_command", command="python3 -B -m unittest", cwd="shop")
    assert (failed["exit_code"], "4 != 3" in failed["stderr"]) == (1, True)

    found = await call("search_content", query="sum(")
    assert [(match["path"], match["line"]) for match in found["matches"]] == [("shop/cart.py", 2)]
    await call("edit_file", path="shop/cart.py", old_text=" + 1", new_text="")
    assert await call("read_file", path="shop/cart.py") == _CART.replace(" + 1", "")
    assert (await call("run_command", command="python3 -B -m unittest", cwd="shop"))["exit_code"] == 0

    repl = (await call("run_job", command="python3 -q", cwd="shop", pty=True))["job_id"]
    await call("job_write", job_id=repl, input="from cart import total\ntotal([40, 2])\n")
    await output_until(repl, "42")
    assert (await call("list_processes", filter="python3"))["processes"][0]["job_id"] == repl
    assert (await call("job_cancel", job_id=repl))["state"] == "cancelled"
    assert not (await call("list_processes"))["processes"]
