"""Asking before something is destroyed, where the answer comes with the next request."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from osb_cli.client import Failure
from osb_cli.console.visit import Visit
from osb_cli.workflows.reporter import Action, Tracker
from osb_platform.model.names import Key
from osb_platform.model.views import Document
from osb_platform.support.jsontext import digest


class Question(Failure):
    """A workflow has stopped to ask. Nothing has been changed."""

    def __init__(self, consequence: str, subjects: list[str], complaint: str) -> None:
        super().__init__(consequence)
        self.consequence, self.subjects, self.complaint = consequence, subjects, complaint

    @property
    def fingerprint(self) -> str:
        return digest([self.consequence, self.subjects])


class PageReporter:
    """Consent is the typed name, and holds only for the very list of losses that the user was shown."""

    def __init__(self, visit: Visit, name: str) -> None:
        self._visit, self._name = visit, name

    def confirm(self, consequence: str, subjects: Iterable[str]) -> None:
        question, shown = Question(consequence, list(subjects), ""), self._visit.form.get("shown")
        if shown is None:
            raise question
        if shown != question.fingerprint:
            question.complaint = "This list has changed since you saw it. Read it again."
            raise question
        if self._visit.form.get("typed", "").strip() != self._name:
            question.complaint = f"That is not the name. Type {self._name} to go on."
            raise question

    def result(self, text: str) -> None:
        self._visit.connection.notices.append(text)

    note = warn = result

    def failed(self, key: Key, error: Failure) -> None:
        self.result(str(error))

    # The resource's page follows, and shows all the rest.

    def applied(self, key: Key | str, action: Action) -> None: ...

    def accepted(self, document: Document) -> None: ...

    def succeeded(self, key: Key, document: Document | None, seconds: float) -> None: ...

    def show(self, document: Document) -> None: ...

    def advance(self) -> None: ...

    @contextmanager
    def track(self, total: int, title: str) -> Iterator[Tracker]:
        yield self
