import pytest

from harness.corpus.episodes import load

pytestmark = pytest.mark.anyio

TUNING = [
    pytest.param(episode, id=episode.name, marks=[pytest.mark.real] if episode.project.needs else [])
    for episode in load()
    if episode.split == "tuning"
]


@pytest.mark.parametrize("episode", TUNING)
async def test_an_episode_is_judged_as_labelled(episode, tmp_path):
    findings = await episode.play(tmp_path)
    assert not episode.misjudged(findings), findings
