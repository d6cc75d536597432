"""eval's page in a real browser, after a run against a scripted engine."""

import json

import pytest
from playwright.sync_api import expect

from tests.bench.kit import CALL, case, saved
from tests.support.chat import bare
from tests.support.engine import Engine
from tests.support.process import run

ODD = '"><img src=x>&? #</script>'
SUITE = f"""
[defaults]
tools = ["mcp__files__read_file", "mcp__weather__get_weather"]
files."trip.txt" = '''We go to Madrid. {ODD}'''
max_steps = 2

[[items]]
id = "there"
prompt = "Read trip.txt and get the weather there."
expect = [{{ tool = "mcp__weather__get_weather", arguments.city = "Madrid" }}]

[[items]]
id = "read"
prompt = "Read trip.txt."
expect = [{{ tool = "mcp__files__read_file" }}]
"""


def model(exchange):
    """Both models ask for the wrong city. The odd one also writes its calls as text."""
    has_read = "We go to" in json.dumps(exchange.asked["messages"])
    call = ("mcp__weather__get_weather", {"city": "Barcelona"})
    call = call if has_read else ("mcp__files__read_file", {"path": "trip.txt"})
    exchange.say(bare(call)) if exchange.asked["model"] == ODD else exchange.say(calls=[call])


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("eval")
    (folder / "trip.toml").write_text(SUITE, encoding="utf-8")
    engine = Engine()
    engine.script = model
    options = ["--suite", folder / "trip.toml", "--arm", "direct", "--arm", "native", "--trials", "2"]
    files = ["--out", folder / "out", "--html", folder / "page.html"]
    run("eval", "healthy", ODD, "--upstream", engine.url, *options, *files, check=True)
    engine.stop()
    return (folder / "page.html").as_uri()


def test_the_filter_finds_every_failure(page, report):
    page.goto(report)
    expect(page.locator("output")).to_have_text("16 episodes")
    page.get_by_label("Outcome").select_option("failed")
    expect(page.locator("output")).to_have_text("10 of 16 episodes")
    page.get_by_label("Search").fill("barcelona")
    expect(page.locator("output")).to_have_text("6 of 16 episodes")
    page.get_by_label("Arm").select_option("direct")
    expect(page.locator("output")).to_have_text("2 of 16 episodes")


@pytest.mark.parametrize("width", [1280, 390])
def test_a_failure_leads_to_what_was_wanted_done_and_seen(page, report, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(report)
    failures = page.locator("details", has_text="healthy: failures")
    failures.locator("summary").click()
    failures.locator("tr", has_text="native").get_by_role("link", name="trip/there (trial 2)").click()

    for _ in ("as opened", "after a reload"):
        expect(page.locator(".head dd")).to_contain_text(["healthy", "native", "2"])
        expect(page.locator(".head .badge")).to_have_text("failed")
        expect(page.locator(".fault")).to_be_in_viewport()
        expect(page.locator(".wanted")).to_have_text("A successful call: mcp__weather__get_weather(city='Madrid')")
        expect(page.locator(".done .call")).to_contain_text(["trip.txt", "Barcelona"])
        expect(page.locator(".result").first).to_have_text(f"We go to Madrid. {ODD}")
        expect(page.locator(".step").last).to_contain_text("the model did not see this")
        assert page.locator('.view :is([data-kind="passed"], [data-kind="recovered"]), img').count() == 0
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        page.reload()


def test_each_failure_has_a_link_of_its_own(page, report):
    page.goto(report)
    for summary in page.locator("summary", has_text=": failures").all():
        summary.click()
    links = page.locator("td a").all()
    assert len({link.get_attribute("href") for link in links}) == 10
    for link in links:
        item, trial = link.inner_text().removesuffix(")").split(" (trial ")
        arm, _, why = link.locator("xpath=ancestor::tr/td").all_inner_texts()
        link.click()
        expect(page.locator(".head h2")).to_have_text(item)
        expect(page.locator(".head dd").nth(1)).to_have_text(arm)
        expect(page.locator(".head dd").nth(2)).to_have_text(trial)
        expect(page.locator(".fault")).to_have_text(f"Failed: {why}")


def test_a_call_that_was_text_is_shown_as_the_agent_got_it(page, report):
    page.goto(report)
    page.get_by_label("Model").select_option(ODD)
    direct, native = (page.locator(".row", has_text="trip/read").filter(has_text=arm) for arm in ("direct", "native"))
    direct.first.click()
    expect(page.locator(".done .said")).to_contain_text('{"name": "mcp__files__read_file"')
    expect(page.locator(".done .call")).to_have_count(0)
    native.first.click()
    expect(page.locator(".head .badge")).to_have_text("passed")
    expect(page.locator(".done .call")).to_have_count(1)
    page.get_by_text("What the engine sent").click()
    expect(page.locator("details .said")).to_contain_text('{"name": "mcp__files__read_file"')


def test_a_labelled_case_shows_its_label_and_an_engines_error(page, engine, tmp_path):
    engine.says(lambda exchange: exchange.refuse(400, "m does not support tools"))
    files = ["--cases", saved(tmp_path, case("Hm.", CALL)), "--out", tmp_path / "out", "--html", tmp_path / "page.html"]
    run("eval", "m", "--upstream", engine.url, "--arm", "direct", *files, check=True)
    page.goto((tmp_path / "page.html").as_uri())
    expect(page.locator(".wanted")).to_have_text('A call: get_weather {"city": "Zürich"}')
    expect(page.locator(".step .error")).to_contain_text("does not support tools")
