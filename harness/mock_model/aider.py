"""aider has no tools and one answer per prompt, so its actions are folded into the text of that answer."""

import re

from harness.mock_model import wire
from harness.mock_model.script import Fault, Say, Script, Shell, Step, Write
from harness.mock_model.wire import Request

_FENCE = "```"


def is_aider(request: Request) -> bool:
    opening = "".join(wire.strings(request.body.get("messages", [])[:1]))
    return not request.body.get("tools") and "Act as an expert" in opening


def asks_again(request: Request) -> bool:
    """When an answer names a file that is not in the chat, aider drops the answer, adds the file and asks again."""
    return _user_messages(request)[-1].startswith("I added these files to the chat")


def next_step(request: Request, script: Script) -> Step:
    """The script's writes and commands up to the next thing it says, as one answer."""
    step = script.take()
    if not isinstance(step, Write | Shell):
        return step
    parts = [_render(request, step)]
    while not (isinstance(step, Say) or script.exhausted or isinstance(script.peek(), Fault)):
        step = script.take()
        parts.append(_render(request, step))
    return Say("\n\n".join(parts))


def _render(request: Request, step: Step) -> str:
    match step:
        case Say(text):
            return text
        case Shell(command):
            return f"{_FENCE}bash\n{command}\n{_FENCE}"
        case Write(path, content):
            return f"{path}\n{_FENCE}\n{_edit(request, path, content)}{_FENCE}"
    raise wire.unsupported(step)


def _edit(request: Request, path: str, content: str) -> str:
    if content and not content.endswith("\n"):
        content += "\n"
    if "<<<<<<< SEARCH" not in request.text:
        return content
    return f"<<<<<<< SEARCH\n{_shown_content(request, path)}=======\n{content}>>>>>>> REPLACE\n"


def _shown_content(request: Request, path: str) -> str:
    listing = re.compile(rf"^{re.escape(path)}\n(`{{3,}})\n(.*?)^\1$", re.MULTILINE | re.DOTALL)
    match = listing.search("\n".join(_user_messages(request)))
    return match[2] if match else ""


def _user_messages(request: Request) -> list[str]:
    messages = request.body["messages"]
    return ["".join(wire.strings(message["content"])) for message in messages if message["role"] == "user"]
