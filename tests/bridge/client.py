"""A bare client of the bridge that insists on success, or on failure."""


class BridgeClient:
    def __init__(self, wire):
        self.wire = wire

    def raw(self, tool, /, **arguments):
        return self.wire.result(self.wire.begin(tool, **arguments))

    def __call__(self, tool, /, **arguments):
        result = self.raw(tool, **arguments)
        assert not result.get("isError"), result
        return result.get("structuredContent") or [block.get("text", block) for block in result["content"]]

    def error(self, tool, /, **arguments):
        result = self.raw(tool, **arguments)
        assert result.get("isError"), result
        message = result["structuredContent"]["error"]
        assert "Unexpected" not in message
        return message

    def tools(self):
        return {tool["name"]: tool for tool in self.wire.ask("tools/list")["tools"]}

    def output_until(self, job_id, wanted, since=0):
        text = ""
        while wanted not in text:
            reply = self("job_output", job_id=job_id, since_stdout=since)
            text, since = text + reply.get("stdout", ""), reply["next_stdout"]
            assert wanted in text or reply["state"] == "running" or reply.get("more"), (text, reply)
        return text, since
