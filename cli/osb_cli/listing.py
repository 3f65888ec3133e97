"""Lists, fetched a page at a time."""

from collections import Counter
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, nullcontext
from itertools import count
from typing import TypeVar

from pydantic import BaseModel

from osb_platform.model.views import Page

T = TypeVar("T", bound=BaseModel)

PAGE_SIZE = 500

PageProgress = Callable[[int, int], AbstractContextManager[object]]
"""Entered while a list's later page is fetched. It is given that page's number, and the count of items so far."""


def no_progress(page: int, items: int) -> AbstractContextManager[object]:
    return nullcontext()


class Listing(Iterator[T]):
    """An iterator over a list's items, which fetches each page as it is reached."""

    def __init__(
        self,
        fetch: Callable[[str | None, int], Page[T]],
        on_warning: Callable[[str], None],
        progress: PageProgress = no_progress,
    ) -> None:
        self.warnings: list[str] = []
        """Names each stored item that the pages so far left out, because the platform cannot read it."""
        self.phases: Counter[str] = Counter()
        """With `phases=True`: the records that the pages so far have read, whether or not they passed the filters."""
        self._fetch = fetch
        self._items = self._read(on_warning, progress)

    def __next__(self) -> T:
        return next(self._items)

    def close(self) -> None:
        """Fetch no more pages."""
        self._items.close()

    def page(self, token: str | None = None, size: int = PAGE_SIZE) -> Page[T]:
        """Fetch one page with one request, independently of iteration. `token` is the previous page's `next`."""
        return self._fetch(token, size)

    def _read(self, on_warning: Callable[[str], None], progress: PageProgress) -> Generator[T, None, None]:
        token, found = None, 0
        for number in count(1):
            with progress(number, found) if token else nullcontext():
                page = self.page(token)
            found += len(page.items)
            self.phases.update(page.phases or {})
            for warning in page.warnings:
                if warning not in self.warnings:
                    self.warnings.append(warning)
                    on_warning(warning)
            yield from page.items
            if not (token := page.next):
                return
