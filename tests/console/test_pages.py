"""The overview, the lists, and the pages for when something is amiss."""

from collections import Counter

import pytest

from osb_cli.console.pages.paging import MOST_REQUESTS, ROWS
from osb_cli.console.templating import shown_phase
from tests.cli.wire import Wire
from tests.console.browsing import Tab, running_console

HERE = "/namespaces/default"


def test_the_overview_charts_phases_spend_and_quotas(orders, cli):
    cli("policy set -n shop --max-instances 4")
    cli("provision big -n shop --offering postgres --plan large -p region=eu-west-1")
    orders.open("/all")
    assert orders.all(".legend li") == ["Ready 2", "Ready 1"]
    assert orders.all("#spend :is(.figure, li)") == ["355.00 USD", "shop 310.00 USD", "default 45.00 USD"]
    assert orders.all("#quotas li") == ["shop 1 of 4", "default 1, no limit"]
    assert orders.page.css("#quotas rect")[1].attributes["width"] == "25.0%"


def test_the_overview_counts_each_resource_under_the_phase_that_its_row_shows(orders, served, client):
    for name in ("drifted", "edited", "deleted"):
        client.instance("default", name).put(client.instance("default", "orders").get().spec)
    served.run(2)
    drifted = client.instance("default", "drifted")
    del served.broker.things[drifted.get().status.external_id]
    drifted.check()
    served.run(60)
    client.instance("default", "edited").patch({"disabled": True})
    client.instance("default", "deleted").delete()
    shown = Counter(map(shown_phase, client.instances()))
    assert shown.keys() == {"Ready", "Drifted", "Pending", "Deleting"}
    for page in ("/all", HERE):
        assert sorted(orders.open(page).all(".legend li")[:-1]) == sorted(f"{one} {shown[one]}" for one in shown)


def test_an_empty_platform_says_what_to_do(served, endpoint_file, cli):
    cli("broker remove main --yes")
    with running_console(endpoint_file) as address, Tab(address) as tab:
        assert (tab.path, "Nothing is here yet" in tab.text) == ("/all", True)
        assert "can register one" in tab.follow("Marketplace").follow("default").text
        for section in ("Instances", "Bindings", "Brokers"):
            assert tab.follow(section).all(".empty h2")[0].startswith("No ")


@pytest.mark.slow
def test_with_5000_instances_a_list_page_makes_few_requests(tab, served, wire):
    def fill(stage):
        for number in range(5000):
            stage.ok("PUT", f"{HERE}/instances/i{number:04}", {"spec": {"offering": "queue"}})

    tab.open(HERE)  # the first page asks for the user's rights
    served.direct(fill)

    def requests_for(load):
        wire.requests.clear()
        assert load().status == 200
        return len(wire.requests)

    assert requests_for(lambda: tab.open(f"{HERE}/instances")) == 2
    assert tab.all("tbody th, #rows") == [*(f"i{number:04}" for number in range(ROWS)), "1\N{EN DASH}50 of 5,000"]
    assert requests_for(lambda: tab.follow("Next page")) == 1
    assert tab.all("tbody th")[0] == f"i{ROWS:04}"
    tab.open("/all/brokers")  # the console asks for the user's rights once a minute
    assert requests_for(lambda: tab.open("/all/instances?phase=Failed")) <= MOST_REQUESTS
    assert requests_for(lambda: tab.open(f"{HERE}/instances?q=3999")) == MOST_REQUESTS + 1  # and the shared ones
    assert "Nothing matches so far" in tab.text
    assert tab.follow("Next page").all("tbody th") == ["i3999"]


def test_a_list_and_a_search_have_ordinary_pages(tab, served):
    names = [f"i{number:03}" for number in range(2 * ROWS + 1)]
    served.direct(
        lambda stage: [stage.ok("PUT", f"{HERE}/instances/{n}", {"spec": {"offering": "queue"}}) for n in names]
    )
    for query in ("", "offering=queue", "q=queue"):
        assert tab.open(f"{HERE}/instances?{query}").all("tbody th, #rows") == [*names[:ROWS], "1\N{EN DASH}50 of 101"]
        assert tab.follow("Next page").follow("Next page").all("tbody th, #rows") == [
            names[-1],
            "101\N{EN DASH}101 of 101",
        ]
        assert tab.follow("Previous page").all("tbody th, #rows") == [*names[ROWS:-1], "51\N{EN DASH}100 of 101"]
        assert tab.follow("Previous page").answer.url.query == query.encode()
    assert tab.open(f"{HERE}/activity").follow("Next page").all("#rows") == ["51\N{EN DASH}100 of 101"]


def test_filters(orders, cli):
    cli("provision jobs --offering queue -l team=a")
    for query, names in {
        "offering=queue": ["jobs"],
        "label=team%3Da": ["jobs"],
        "q=ORD": ["orders"],
        "attention=on": [],
    }.items():
        assert orders.open(f"{HERE}/instances?{query}").all("tbody th") == names
    assert orders.open(f"{HERE}/bindings?instance=orders&phase=Ready").all("tbody th") == ["app"]


@pytest.mark.parametrize(
    ("answer", "status", "advice"),
    [
        ((403, {"message": "The security token included in the request is expired"}), 401, "Sign in again"),
        pytest.param(Wire.HANG_UP, 502, "Start osb dev again", marks=pytest.mark.slow),
        pytest.param((500, {"message": "Internal server error"}), 502, "osb doctor", marks=pytest.mark.slow),
    ],
)
def test_a_lost_platform_gets_a_helpful_page_and_a_form_keeps_its_input(tab, served, wire, answer, status, advice):
    tab.follow("Marketplace").follow("PostgreSQL").follow("Choose small")
    wire.answers = [answer]
    tab.press("Provision", {"Name": "orders", "Region": '"eu-west-1"'})
    assert (tab.status, advice in tab.text) == (status, True)
    wire.answers = [served.answer]
    assert tab.follow("Try again").press("Provision").path == f"{HERE}/instances/orders"
    wire.answers = [answer]
    assert (tab.open(HERE).status, advice in tab.text) == (status, True)


def test_what_is_not_there(tab):
    for path in ["/v1/instances", f"{HERE}/instances/none", f"{HERE}/offering?offering=x", "/static/../app.py"]:
        assert tab.open(path).status == 404, path
