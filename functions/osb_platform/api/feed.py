"""Who did what: the events of a namespace, or of the whole platform."""

import re

from osb_platform.api import pages
from osb_platform.api.context import Api, ApiRequest, ApiResponse
from osb_platform.api.inputs import FeedQuery
from osb_platform.model.views import FeedEventView
from osb_platform.store import feed, history

_FILTERED_BATCH = 200


def list_events(api: Api, request: ApiRequest[FeedQuery]) -> ApiResponse:
    query, after = request.query, pages.start(request)
    since = max(api.runtime.now() - history.KEPT_FOR, query.since.timestamp() if query.since else 0)
    batch = max(query.limit + 1, _FILTERED_BATCH if query.caller else 0)
    entries = (
        feed.of_namespace(api.table, request.namespace, since=since, after=after, batch=batch)
        if request.namespace
        else feed.of_platform(api.table, since=since, after=after, batch=batch)
    )

    def is_by_another(event: object) -> bool:
        if query.caller is None or not isinstance(event, FeedEventView):
            return False
        return query.caller not in (event.caller, *re.split("[:/]", event.caller)[4:])

    rows = ((place, None if is_by_another(event) else event) for place, event in entries)
    return ApiResponse(200, pages.page(request, rows))
