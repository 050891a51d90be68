import pytest

from harness.corpus.episodes import load

pytestmark = pytest.mark.anyio

TUNING = [episode for episode in load() if episode.split == "tuning"]
PYTHON_ONLY = [episode.name for episode in TUNING if not episode.project.needs]
SAMPLE = set(PYTHON_ONLY[:: len(PYTHON_ONLY) // 25])


@pytest.mark.parametrize(
    "episode",
    [pytest.param(each, id=each.name, marks=[] if each.name in SAMPLE else [pytest.mark.real]) for each in TUNING],
)
async def test_an_episode_is_judged_as_labelled(episode, tmp_path):
    findings = await episode.play(tmp_path)
    assert not episode.misjudged(findings), findings
