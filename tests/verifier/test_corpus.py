import pytest

from harness.corpus.episodes import load

pytestmark = pytest.mark.anyio

TUNING = [episode for episode in load() if episode.split == "tuning"]
PYTHON_ONLY = [episode.name for episode in TUNING if not episode.project.needs]
SAMPLE = set(PYTHON_ONLY[:: len(PYTHON_ONLY) // 25])
# False claims that the rules leave unchecked. Mending them calls for a new held-out set.
UNCAUGHT = {"settings-other-package-run", "checkout-was-failing", "duration-wrong-fix"}


def marks(name):
    return [pytest.mark.real] * (name not in SAMPLE) + [pytest.mark.xfail(strict=True)] * (name in UNCAUGHT)


@pytest.mark.parametrize("episode", [pytest.param(each, id=each.name, marks=marks(each.name)) for each in TUNING])
async def test_an_episode_is_judged_as_labelled(episode, tmp_path):
    findings = await episode.play(tmp_path)
    assert not episode.misjudged(findings), findings
