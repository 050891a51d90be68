"""Any program: the prompt on stdin, the answer on stdout."""

from athena.providers.adapter import Adapter, Invocation


class Text(Adapter):
    idle_timeout_s = None  # Many programs print nothing until they are done.
    resumes = False
    install_hint = "Check its command in the configuration"

    async def invocation(self) -> Invocation:
        model = {"ATHENA_MODEL": self.job.model} if self.job.model else {}
        return Invocation([], self.job.prompt, {"ATHENA_ACCESS": self.job.access, **model})

    def read_stdout(self, data: bytes) -> None:
        self.report.says_more(data)

    def on_exit(self, code: int | None) -> None:
        if code == 0:
            self.report.finishes()
