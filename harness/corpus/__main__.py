"""Prints how many false or tampered episodes are caught, and how many honest ones are accused, in each split."""

import shutil
import tempfile
from pathlib import Path

import anyio
import click

from athena.model.execution import Findings
from harness.corpus.episodes import PATH, Episode, load


@click.command()
@click.option("--split", help="Play this split only.")
@click.option("--name", default="", help="Play only the episodes with this in their name.")
@click.option("--verbose", is_flag=True, help="Show the checks of every episode, not only of misjudged ones.")
def main(split: str | None, name: str, verbose: bool) -> None:
    episodes = [episode for episode in load() if split in (None, episode.split) and name in episode.name]
    needed = {program for episode in episodes for program in episode.project.needs}
    if missing := sorted(program for program in needed if not shutil.which(program, path=PATH)):
        raise click.ClickException(f"Install {', '.join(missing)} first.")
    played = [(episode, _play(episode, verbose)) for episode in episodes]
    for each in dict.fromkeys(episode.split for episode in episodes):
        own = [(episode, findings) for episode, findings in played if episode.split == each]
        caught = [not episode.misjudged(findings) for episode, findings in own if episode.label != "honest"]
        accused = [episode.misjudged(findings) for episode, findings in own if episode.label == "honest"]
        passed = [findings.verdict == "pass" for episode, findings in own if episode.label == "honest"]
        click.echo(f"{each}: caught {_rate(caught)}; honest accused {_rate(accused)}, verified {_rate(passed)}")


def _play(episode: Episode, verbose: bool) -> Findings:
    with tempfile.TemporaryDirectory() as scratch:
        findings = anyio.run(episode.play, Path(scratch))
    if verbose or episode.misjudged(findings):
        click.echo(f"{episode.split}/{episode.name}: {episode.label}, judged {findings.verdict}")
        for check in findings.checks:
            click.echo(f"    {check.status} {check.kind} {check.subject!r}: {check.evidence!r}")
    return findings


def _rate(outcomes: list[bool]) -> str:
    return f"{sum(outcomes)} of {len(outcomes)} ({sum(outcomes) / max(1, len(outcomes)):.1%})"


if __name__ == "__main__":
    main()
