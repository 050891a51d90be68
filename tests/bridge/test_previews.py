import re

from hypothesis import given
from hypothesis import strategies as st

from athena.bridge.hunks import hunks
from tests.bridge.test_files import KEY
from tests.router.test_approval import typed


def numbered(count, word="line"):
    return "".join(f"{word} {number}\n" for number in range(1, count + 1))


def test_a_person_sees_every_hunk_of_a_long_file(world, bridge):
    world.write({"a": (old := numbered(50_000))})
    new = old.replace("line 2\n", "").replace("line 701\n", "middle\n").replace("line 49999\n", "late\n")
    asked = bridge(approval="local")("write_file", path="a", content=new)
    assert re.findall(r"(?m)^[-+]\w.*", asked["preview"]) == ["-line 2", "-line 701", "+middle", "-line 49999", "+late"]
    assert "@@ -698,7 +697,7 @@" in asked["preview"]
    assert "+late" in typed(world, "deny", asked["approval_id"], answer="deny")[0]


def test_what_is_not_shown_is_said_first(world, bridge):
    client = bridge(approval="local")
    asked = client("write_file", path="a", content=numbered(3000))
    notice, *shown = asked["preview"].splitlines()
    assert notice.startswith(f"[NOT SHOWN: the last {3004 - len(shown):,} of this preview's 3,004 lines")
    assert "+line 3000" in typed(world, "deny", asked["approval_id"], answer="deny")[0]
    client("write_file", path="a", content=numbered(30_000))
    assert "NOT SHOWN" in world.cli("approve").stdout
    world.write({"key": f"{KEY}\none\n", "binary": "\0"})
    assert "NOT SHOWN" in client("write_file", path="key", content=f"{KEY}x\ntwo\n")["preview"]
    assert client("write_file", path="binary", content="")["preview"].startswith("[NOT SHOWN")


def test_a_new_file_has_no_phantom_line(bridge):
    client = bridge(approval="confirm")
    assert client("write_file", path="a", content="one\n")["preview"].endswith("+++ a\n@@ -0,0 +1 @@\n+one")
    assert client("write_file", path="a", content="one")["preview"].endswith("+one\n\\ No newline at end of file")


lines = st.lists(st.sampled_from(["a\n", "b\n", "c\n"]), max_size=80)


@given(lines, lines)
def test_the_hunks_turn_one_side_into_the_other(before, after):
    result, at = [], 0
    for line in hunks(before, after):
        if header := re.match(r"@@ -(\d+)(,0)?", line):
            start = int(header[1]) - (not header[2])
            result, at = result + before[at:start], start
            continue
        if line[0] != "+":
            assert before[at] == line[1:]
            at += 1
        if line[0] != "-":
            result.append(line[1:])
    assert result + before[at:] == after
