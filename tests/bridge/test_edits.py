import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

AROUND = st.lists(st.sampled_from([b"a", b" ", b"\n", b"\r\n", b"\r", b"\t", b"\xe9", "é".encode(), b"\xff"]))
LINES = st.lists(st.text("xy .*\\$", max_size=4), min_size=1, max_size=4)


@pytest.fixture
def edit(world, bridge):
    client, file = bridge(), world.project / "f"

    def edit(data, old_text, new_text, **options):
        file.write_bytes(data)
        result = client.raw("edit_file", path="f", old_text=old_text, new_text=new_text, **options)
        if result.get("isError"):
            assert file.read_bytes() == data
            return result["structuredContent"]["error"]
        return file.read_bytes()

    return edit


def test_no_byte_outside_the_match_changes(edit):
    @settings(max_examples=300, suppress_health_check=list(HealthCheck))
    @given(st.booleans(), AROUND, AROUND, LINES, LINES, st.sampled_from(["\n", "\r\n"]), st.booleans(), st.booleans())
    def check(marked, before, after, old, new, newline, typed_exactly, is_regex):
        head, tail = b"\xef\xbb\xbf" * marked + b"".join(before), newline.encode() + b"".join(after)
        typed = newline if typed_exactly else "\n"
        old_text, new_text = f"<{typed.join(old)}>", typed.join(new)
        if is_regex:
            old_text, new_text = "<[^>]*>", "\n".join(new).replace("\\", "\\\\")
        data = head + f"<{newline.join(old)}>".encode() + tail
        assert edit(data, old_text, new_text, is_regex=is_regex) == head + newline.join(new).encode() + tail

    check()


def test_replace_all_agrees_with_bytes_replace(edit):
    @settings(max_examples=150, suppress_health_check=list(HealthCheck))
    @given(AROUND.map(b"".join), st.text("a \t", min_size=1, max_size=2), st.text("ab", max_size=3))
    def check(around, old, new):
        data = around + old.encode() + around
        assert edit(data, old, new, replace_all=True) == data.replace(old.encode(), new.encode())

    check()


def test_regular_expressions(edit):
    options = {"is_regex": True, "replace_all": True}
    assert edit(b"v = 1\r\nw = 2\n", r"^(\w) = (.*)$", r"\2 = \1;", **options) == b"1 = v;\r\n2 = w;\n"
    assert edit(b"caf\xe9!", "caf.", "tea", **options) == b"tea!"
    assert edit("é\nb".encode(), "$", ";", **options) == "é;\nb;".encode()
    assert edit("é".encode(), "x*", "-", **options) == "-é-".encode()
    assert edit(b"a\r\nb\r\n", r"\r\n", r"\n", **options) == b"a\nb\n"
    assert "not found" in edit(b"a" * 50_000, "(a+)+b", "", **options)
    assert "lookaround" in edit(b"a", "(?=a)", "", **options)
    assert "group" in edit(b"a", "a", r"\3", **options)


def test_refusals_say_what_to_do(edit):
    assert "lines 1, 3" in edit(b"x\ny\nx\n", "x", "z")
    assert "more than once" in edit(b"aaa", "aa", "b")
    missed = edit(b"import os\n\ndef total(prices):\n\treturn 1\n", "def total(prices):\n    return 1", "")
    assert missed.endswith("from line 3:\ndef total(prices):\n\treturn 1")
    assert "only ASCII" in edit(b"caf\xe9 au lait", "lait", "crème")
    assert "UTF-16" in edit("text".encode("utf-16"), "t", "x")
