import shutil

import pytest


@pytest.fixture(params=["rg", "git"])
def client(request, world, bridge):
    if request.param == "rg":
        (world.root / "bin" / "rg").symlink_to(shutil.which("rg") or pytest.skip("ripgrep is not installed"))
    return bridge(env={"PATH": str(world.root / "bin")})


def test_names_and_contents_are_found_where_git_would_look(world, client):
    world.write({".gitignore": "build/\n", "build/cart.py": "Total", "empty_cart.py": "", "-odd name.md": "a.b Été"})
    world.write({"shop/src/cart.py": "x\r\nTotal = 1\r\ntotal", "shop/.hidden": "Total", "shop/data": "\0Total"})
    world.git("init", "-q", "shop")

    def lines(query, **options):
        return [tuple(match.values()) for match in client("search_content", query=query, **options)["matches"]]

    assert lines("Total") == [("shop/.hidden", 1, "Total"), ("shop/src/cart.py", 2, "Total = 1")]
    assert [line for _, line, _ in lines("TOTAL", ignore_case=True, path="shop/src/cart.py")] == [2, 3]
    assert lines(r"^\w+ = \d$", is_regex=True) == [("shop/src/cart.py", 2, "Total = 1")]
    assert lines("a.b") == lines("éTÉ", ignore_case=True) == [("-odd name.md", 1, "a.b Été")]
    assert lines("T.tal") == lines("--version") == lines("repositoryformatversion") == []
    assert client("search_files", query="CART")["matches"] == ["empty_cart.py", "shop/src/cart.py"]
    assert client("search_files", query="**/*.py", path="shop")["matches"] == ["shop/src/cart.py"]
    assert client("search_files", query="src/**/*.py")["matches"] == ["shop/src/cart.py"]
    assert "RE2" in client.error("search_content", query=r"(a)\1", is_regex=True)


def test_results_are_bounded_and_say_so(world, client):
    world.write({"many": "hit\n" * 500_000, "long": "x" * 500_000 + "needle" + "y" * 500_000})
    few = client("search_content", query="hit", max=3)
    assert ([match["line"] for match in few["matches"]], few["truncated"]) == ([1, 2, 3], True)
    assert client("search_content", query="hit", max=100_000)["truncated"]
    assert client.wire.last_bytes < 16_000
    found = client("search_content", query="needle", max=1)
    assert ("needle" in found["matches"][0]["text"], "truncated" in found) == (True, False)
    assert client.wire.last_bytes < 2000
