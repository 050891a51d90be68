"""Any agent that speaks the Agent Client Protocol, which is JSON-RPC on its stdin and stdout."""

import json
from dataclasses import dataclass

from aegis import Access
from athena.model.evidence import Ran
from athena.model.execution import Failure, Usage
from athena.providers.adapter import Adapter, Event, Invocation, Job, as_text
from athena.providers.conventions import setting, subject
from athena.providers.failures import classify
from athena.providers.report import Report

_VERSION = 1
_READING = {"read", "search", "think"}
_EDITING = {"edit", "delete", "move"}
_STOPS = {"max_tokens": Failure.BAD_REQUEST, "refusal": Failure.GAVE_UP}
_AUTH_REQUIRED, _METHOD_NOT_FOUND = -32000, -32601
_MOST_MESSAGES_WITHOUT_A_TOOL = 20


@dataclass
class _Call:
    kind: str = "other"
    subject: str = ""
    refused: bool = False
    ended: bool = False


class Acp(Adapter):
    idle_timeout_s = 1800  # Nothing obliges an agent to stream.
    cumulative = ("cost_usd",)
    install_hint = "Check its command in the configuration"

    def __init__(self, job: Job, report: Report) -> None:
        super().__init__(job, report)
        self._asked: list[str] = []
        """The method of each request, by its id. One is open at a time."""
        self._session = job.session
        self._can_load = False
        self._calls: dict[str, _Call] = {}
        self._messages: set[str] = set()

    async def invocation(self) -> Invocation:
        hello = self._request("initialize", protocolVersion=_VERSION, clientCapabilities={})
        return Invocation([], _line(hello), keep_stdin_open=True)

    def on_event(self, event: Event) -> None:
        match event:
            case {"method": "session/request_permission", "id": number}:
                self._write({"id": number, "result": {"outcome": self._permission(event["params"])}})
            case {"method": _, "id": number}:
                self._write({"id": number, "error": {"code": _METHOD_NOT_FOUND, "message": "Method not found"}})
            case {"method": "session/update"} if self._asked[-1] == "session/prompt":  # A load replays old ones.
                self._update(event["params"]["update"])
            case {"error": error, "id": _}:
                message = f"{error['message']} {json.dumps(error['data']) if error.get('data') else ''}"
                status = error["code"] if 400 <= error["code"] < 600 else None
                self.report.fails(
                    Failure.AUTH if error["code"] == _AUTH_REQUIRED else classify(message, status), message
                )
            case {"result": result, "id": number}:
                self._answered(self._asked[number], result or {})

    def _answered(self, method: str, result: Event) -> None:
        match method:
            case "initialize":
                self._open(result)
            case "session/new" | "session/load":
                self._session = str(result.get("sessionId") or self._session)
                self.report.session = self._session if self._can_load else None
                self._choose_model(result) if self.job.model else self._prompt()
            case "session/prompt":
                self._end(result)
            case _:
                self._prompt()

    def _open(self, agent: Event) -> None:
        if (version := agent.get("protocolVersion")) != _VERSION:
            return self.report.fails(Failure.CRASHED, f"It speaks version {version} of ACP, and Athena {_VERSION}")
        self._can_load = bool(setting(agent, "agentCapabilities", "loadSession"))
        method = "session/load" if self._session else "session/new"
        return self._ask(method, cwd=str(self.job.folder), mcpServers=[])

    def _choose_model(self, session: Event) -> None:
        offered = [option["id"] for option in session.get("configOptions") or () if option.get("category") == "model"]
        if offered:
            self._ask("session/set_config_option", configId=offered[0], value=self.job.model)
        else:
            self._ask("session/set_model", modelId=self.job.model)

    def _prompt(self) -> None:
        self._ask("session/prompt", prompt=[{"type": "text", "text": as_text(self.job.prompt)}])

    def _end(self, result: Event) -> None:
        self.send(b"", last=True)
        if usage := result.get("usage"):
            # Agents differ on whether inputTokens includes cached ones.
            output = usage["outputTokens"] + (usage.get("thoughtTokens") or 0)
            tokens = Usage(input_tokens=usage["totalTokens"] - output, output_tokens=output)
            self.report.usage = self.report.usage.plus(tokens)
        for call in self._calls.values():
            if not call.ended:
                self._check(call)
        if (reason := result.get("stopReason")) == "end_turn":
            self.report.finishes()
        else:
            self.report.fails(_STOPS.get(str(reason), Failure.NO_RESULT), f"It stopped with the reason {reason}")

    def _update(self, update: Event) -> None:
        match update["sessionUpdate"]:
            case "agent_message_chunk":
                self._message(update.get("messageId"))
                self.report.says_more(update["content"].get("text", "").encode(errors="replace"))
            case "tool_call" | "tool_call_update":
                self._tool(update)
            case "usage_update" if setting(update, "cost", "currency") == "USD":
                self.report.usage = self.report.usage.model_copy(update={"cost_usd": float(update["cost"]["amount"])})

    def _message(self, message_id: str | None) -> None:
        if message_id and message_id not in self._messages:
            self._messages.add(message_id)
            self.report.end_message()
        if len(self._messages) > _MOST_MESSAGES_WITHOUT_A_TOOL:
            self.report.fails(Failure.NO_RESULT, "It began message after message, and neither acted nor finished")

    def _tool(self, update: Event) -> _Call:
        """Any update may be the first, and each has only the fields that changed."""
        is_new, call = update["toolCallId"] not in self._calls, self._calls.setdefault(update["toolCallId"], _Call())
        call.kind, call.subject = update.get("kind") or call.kind, subject(update.get("rawInput")) or call.subject
        if is_new:
            self._messages.clear()
            self.report.uses(call.kind, call.subject or update.get("title", ""))
        if (status := update.get("status")) in ("completed", "failed") and not call.ended:
            call.ended, ok = True, status == "completed" and not call.refused
            ran = call.kind == "execute" and not call.refused
            self.report.used(ok=ok, ran=Ran(call.subject, None) if ran and call.subject else None)
            if ok or ran:  # A command that fails may still have written.
                self._check(call)
        return call

    def _check(self, call: _Call) -> None:
        """The protocol cannot make an agent ask. A reader that acted without asking is stopped, and fails."""
        if not self.job.access.writes and not call.refused and call.kind in (*_EDITING, "execute"):
            what = f"It did not ask before its {call.kind} call ({call.subject[:100]}), though this profile only reads"
            self.report.fails(Failure.PERMISSION_DENIED, f"{what}. Check the folder, and set the agent to ask")

    def _permission(self, request: Event) -> Event:
        call = self._tool(request["toolCall"])
        call.refused = not self._allows(call.kind, request["toolCall"].get("locations") or [])
        if call.refused:
            self.report.is_denied("shell" if call.kind == "execute" else call.kind)
        # Never an "always" option, which the agent would save in the user's settings.
        wanted = "reject_once" if call.refused else "allow_once"
        chosen = [option["optionId"] for option in request["options"] if option["kind"] == wanted]
        return {"outcome": "selected", "optionId": chosen[0]} if chosen else {"outcome": "cancelled"}

    def _allows(self, kind: str, locations: list[Event]) -> bool:
        access, folder = self.job.access, self.job.folder
        if access == Access.WRITE and kind in _EDITING:
            return all((folder / place["path"]).resolve().is_relative_to(folder) for place in locations)
        return access.writes or kind in _READING or (kind == "fetch" and access == Access.SEARCH)

    def _ask(self, method: str, **params: object) -> None:
        self._write(self._request(method, **params, **({"sessionId": self._session} if self._session else {})))

    def _request(self, method: str, **params: object) -> Event:
        self._asked.append(method)
        return {"id": len(self._asked) - 1, "method": method, "params": params}

    def _write(self, message: Event) -> None:
        self.send(_line(message).encode())


def _line(message: Event) -> str:
    return json.dumps({"jsonrpc": "2.0", **message}) + "\n"
