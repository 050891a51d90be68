import html
import re
import subprocess

import httpx2
import pytest

from tests.world import BIN


class Visitor:
    """A person who has logged in, without a browser."""

    def __init__(self, client, link):
        self.client = client
        home = client.get(link, follow_redirects=True)
        self.base = str(home.url)
        self.origin = link.partition("/login")[0]
        self.headers = {"Origin": self.origin, "X-CSRF-Token": re.search(r'"csrf-token" content="(.*?)"', home.text)[1]}

    def get(self, path=""):
        return self.client.get(self.base + path)

    def words(self, path=""):
        """A page's text."""
        return " ".join(html.unescape(re.sub(r"<.*?>", " ", self.get(path).text, flags=re.DOTALL)).split())

    def post(self, path, **form):
        return self.client.post(self.base + path, data=form, headers=self.headers)

    def form(self):
        """The configuration's form, as a browser would send it."""
        page = self.get("configuration").text
        text = html.unescape(re.search(r"<textarea.*?>\n(.*)</textarea>", page, re.DOTALL)[1])
        return {"text": text.replace("\r\n", "\n"), "version": re.search(r'"version" value="(.*?)"', page)[1]}


@pytest.fixture
def dashboard(world):
    with subprocess.Popen([BIN / "athena", "dashboard"], env=world.env, stdout=subprocess.PIPE, text=True) as process:
        yield process
        process.terminate()
    assert process.returncode == 0


@pytest.fixture
def link(dashboard):
    return dashboard.stdout.readline().split()[-1]


@pytest.fixture
def client():
    with httpx2.Client(trust_env=False, timeout=60) as client:
        yield client


@pytest.fixture
def visitor(client, link):
    return Visitor(client, link)
