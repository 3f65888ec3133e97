"""A reporter that has no terminal, and keeps what it is told."""

from contextlib import nullcontext

from osb_cli.client import Failure
from osb_cli.workflows.reporter import StepTitle


class RecordingReporter:
    def __init__(self):
        self.consents = True
        self.told = []
        """Each call's name, with what it was given."""

    def of(self, kind):
        return [words[0] if len(words) == 1 else tuple(words) for name, *words in self.told if name == kind]

    def result(self, text):
        self.told.append(("result", text))

    def note(self, text):
        self.told.append(("note", text))

    def warn(self, text):
        self.told.append(("warn", text))

    def confirm(self, consequence, subjects):
        self.told.append(("confirm", list(subjects)))
        if not self.consents:
            raise Failure("declined")

    def applied(self, key, action):
        self.told.append(("applied", key.name, action))

    def accepted(self, document):
        self.told.append(("accepted", document.metadata.name))

    def succeeded(self, key, document, seconds):
        self.told.append(("succeeded", key.name, document and document.status.phase))

    def failed(self, key, error):
        self.told.append(("failed", key.name))

    def track(self, total, title):
        """Only the progress of waits and transfers is kept."""
        return nullcontext(RecordingReporter() if isinstance(title, StepTitle) else self)

    def show(self, document):
        self.told.append(("show", document.status.phase))

    def advance(self):
        self.told.append(("advance",))
