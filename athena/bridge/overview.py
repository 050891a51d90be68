"""The tool that says what this server allows."""

from aegis import BridgeAction
from athena.bridge.bridge import Use
from athena.model.input import Arguments
from athena.model.replies import Reply, compact, cut


async def get_workspace_info(use: Use, _: Arguments) -> Reply:
    await use.permit(BridgeAction(use.rules, "watch"))
    settings, redactor = use.terms.settings, use.config.redactor
    return compact(
        {
            "workspace": use.jail.root,
            "note": "The workspace setting has changed. A person must restart this server." * use.rules.moved or None,
            "mode": settings.mode,
            "approval": settings.approval,
            "terminal": use.rules.terminal,
            "docker": use.rules.docker,
            "allow_commands": list(settings.allow_commands),
            "jobs": [
                {"job_id": job.id, "command": cut(redactor.text(" ".join(job.launch.argv)), 80)}
                for job in use.bridge.jobs.running
            ],
        }
    )
