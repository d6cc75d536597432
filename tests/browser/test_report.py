import pytest
from playwright.sync_api import expect

from tests.bench.kit import BARE, CALL, TAGGED, case, parsed, saved
from tests.support.chat import TOOLS, WEATHER, tagged
from tests.support.process import run

ODD = '"><img src=x></pre></script>'


def recorded(text, model="usual", time="2026-03-01T12:00:00+00:00"):
    attempts = [{"choices": [{"content": text}]}]
    return {"callmend_recording": 1, "time": time, "model": model, "request": {"tools": TOOLS}, "attempts": attempts}


def test_any_reply_is_reached_by_bucket_model_text_or_date(page, tmp_path):
    rows = [recorded(f"{'Nothing new. ' * 60}Reply {number}.") for number in range(3000)]
    rows[1500] = recorded(f"{ODD}\n{tagged(WEATHER)}")
    rows[2000] = recorded("Reply 2000.", model=ODD)
    rows[2500] = recorded("Reply 2500.", time="2026-03-02T23:59:30+00:00")
    run("replay", saved(tmp_path, *rows), "--html", tmp_path / "page.html", check=True)
    page.goto((tmp_path / "page.html").as_uri())
    expect(page.locator("output")).to_have_text("3,000 replies")

    def only(control, value, text):
        choose = control.select_option if control.evaluate("(e) => e.matches('select')") else control.fill
        choose(value)
        expect(page.locator("output")).to_have_text("1 of 3,000 replies")
        page.locator(".row").click()
        expect(page.locator(".reply pre")).to_contain_text(text)
        choose("")
        expect(page.locator("output")).to_have_text("3,000 replies")

    only(page.get_by_label("Model"), ODD, "Reply 2000.")
    only(page.get_by_label("From"), "2026-03-02", "Reply 2500.")
    only(page.get_by_label("Search"), "reply 2998.", "Reply 2998.")
    only(page.get_by_label("Bucket"), "text-call", ODD)
    page.reload()
    expect(page.locator("mark")).to_have_text(tagged(WEATHER))
    assert page.locator("img").count() == 0
    page.get_by_role("listbox").press("End")
    expect(page.locator(".reply pre")).to_contain_text("Reply 2999.")


def test_the_open_reply_is_always_one_of_the_list_and_in_sight(page, tmp_path):
    rows = [recorded(f"Reply {number}.") for number in range(200)]
    rows[50] = recorded(tagged(WEATHER), model="leaky")
    run("replay", saved(tmp_path, *rows), "--html", tmp_path / "page.html", check=True)
    page.goto(f"{(tmp_path / 'page.html').as_uri()}#151")
    expect(page.locator(".row[aria-selected=true]")).to_contain_text("Reply 150.")
    expect(page.locator(".row[aria-selected=true]")).to_be_in_viewport()

    page.locator(".first tr", has_text="leaky").get_by_role("link").click()
    expect(page.locator("mark")).to_have_text(tagged(WEATHER))
    page.get_by_label("Flag").select_option("")
    page.get_by_label("Model").select_option("usual")
    expect(page.locator(".reply pre")).to_contain_text("Reply 0.")
    page.get_by_label("Search").fill("199.")
    expect(page.locator(".reply pre")).to_contain_text("Reply 199.")


def test_a_comparison_shows_both_readings(page, tmp_path):
    trace = saved(tmp_path, {"answer": TAGGED}, {"answer": BARE})
    run("ab", trace, "--a", "marked", "--b", "all", "--html", tmp_path / "page.html", check=True)
    page.goto((tmp_path / "page.html").as_uri())
    expect(page.locator(".row")).to_contain_text(["gained"])
    expect(page.locator("h1")).to_contain_text("B (all) is better than A (marked)")
    readings = page.locator(".step")
    expect(readings).to_contain_text(["As A (marked) reads it", "As B (all) reads it"])
    assert [reading.locator("mark").all_text_contents() for reading in readings.all()] == [[], [BARE]]


def test_only_a_change_for_the_better_is_green(page, tmp_path):
    other = CALL | {"arguments": {"city": "Bern"}}
    trace = saved(tmp_path, case(BARE, CALL), case(BARE), case(BARE, other), case("Hi.", CALL), {"answer": BARE})
    run("ab", trace, "--a", "marked", "--b", "all", "--html", tmp_path / "page.html", check=True)
    page.goto((tmp_path / "page.html").as_uri())
    badges = page.locator(".row .badge")
    expect(badges).to_have_text(["gained, better", "gained, worse", "gained, still wrong", "unchanged", "gained"])
    assert len({badge.evaluate("(e) => getComputedStyle(e).color") for badge in badges.all()}) == 5
    assert (colour(badges.nth(0)), colour(badges.nth(1))) == ("green", "red")


def test_a_lost_reply_leads_to_its_draft_or_says_that_there_is_none(page, tmp_path):
    trace = saved(tmp_path, case("[call]get_weather[city]Cork[/city][/call]"), case("EXEC get_weather city(Cork)"))
    run("replay", trace, "--html", tmp_path / "page.html", check=True)
    page.goto((tmp_path / "page.html").as_uri())
    page.locator(".loss").get_by_role("link").click()
    expect(page.get_by_text('argument = "[{key}]{value}[/{key}]"')).to_be_in_viewport()
    page.locator(".row").last.click()
    expect(page.locator(".loss")).to_contain_text("There is no draft rule for this syntax")


HEBREW = "מה מזג האוויר בתל אביב?"
TWO_STEPS = '[get_weather(city="Oslo"), get_weather(city=result)]'


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    leaky = [
        case(BARE, id="first-one"),
        case(TAGGED[:-25], finish_reason="length"),
        case(TWO_STEPS),
        case(f"{HEBREW}\n{TAGGED}", messages=[{"role": "user", "content": HEBREW}]),
    ]
    healthy = [parsed("get_weather", city="Oslo"), parsed("launch"), case("Hello.")]
    rows = [row | {"model": model} for model, own in (("leaky", leaky), ("healthy", healthy)) for row in own]
    folder = tmp_path_factory.mktemp("report")
    run("replay", saved(folder, *rows), "--html", folder / "page.html", check=True)
    return (folder / "page.html").as_uri()


@pytest.fixture(params=[1280, 390], ids=["desktop", "phone"])
def opened(page, report, request):
    page.set_viewport_size({"width": request.param, "height": 800})
    page.goto(report)
    expect(page.locator("output")).to_have_text("7 replies")
    return page


def colour(locator):
    red, green, _ = locator.evaluate("(e) => getComputedStyle(e).color.match(/\\d+/g).map(Number)")
    return "red" if red > green else "green"


def test_the_first_screen_says_which_model_loses_calls_and_leads_to_why(opened):
    leaky = opened.locator(".first tr", has_text="leaky")
    expect(leaky.locator("td")).to_have_text(
        ["leaky", "4", "4", "4", "100%", "2", "2", "written as text (2), cut off (1)"]
    )
    for cell in leaky.locator("td").all():
        expect(cell).to_be_in_viewport(ratio=1)
    assert opened.evaluate("document.documentElement.scrollWidth <= innerWidth")
    salvageable, lost = leaky.get_by_role("link").all()
    assert (colour(salvageable), colour(lost)) == ("green", "red")

    salvageable.click()
    expect(opened.locator("output")).to_have_text("2 of 7 replies")
    expect(opened.locator(".row .badge")).to_have_text(["recovered"] * 2)
    lost.click()
    expect(opened.locator(".row .badge")).to_have_text(["failed"] * 2)
    assert colour(opened.locator(".row .badge").first) == "red"
    opened.locator(".row").first.click()
    expect(opened.locator(".loss")).to_contain_text("Still lost: cut off. What to do: Raise the agent's token limit")
    expect(opened.locator(".loss")).to_be_in_viewport()


@pytest.mark.parametrize(
    ("words", "title"),
    [
        ("no such tool", "launch"),
        ("first-one", "get_weather"),
        ("python-call", "get_weather"),
        ("stands for a value", "get_weather"),
    ],
)
def test_search_covers_reasons_ids_and_rules(page, report, words, title):
    page.goto(report)
    page.get_by_label("Search").fill(words)
    expect(page.locator("output")).to_have_text("1 of 7 replies")
    expect(page.locator(".row")).to_contain_text(title)


def test_the_search_the_filters_and_the_open_reply_survive_a_reload_and_back(opened):
    opened.get_by_label("Model").select_option("leaky")
    opened.get_by_label("Search").fill("missing value")
    expect(opened.locator("output")).to_have_text("1 of 7 replies")
    opened.locator(".row").click()
    opened.reload()
    expect(opened.locator(".loss")).to_contain_text("Still lost: missing value.")
    expect(opened.locator(".head .badge")).to_have_text("failed")
    opened.go_back()
    expect(opened.get_by_label("Search")).to_have_value("missing value")
    expect(opened.locator(".row")).to_have_count(1)
    opened.go_back()
    expect(opened.locator("output")).to_have_text("4 of 7 replies")


def test_right_to_left_text_starts_at_the_right_and_its_call_at_the_left(opened):
    opened.get_by_label("Search").fill("אביב")
    expect(opened.locator("output")).to_have_text("1 of 7 replies")
    opened.locator(".row").click()
    ends = """(element) => {
        const text = document.createTreeWalker(element, NodeFilter.SHOW_TEXT).nextNode();
        return [0, text.data.split("\\n")[0].length - 1].map((at) => {
            const range = new Range();
            range.setStart(text, at);
            range.setEnd(text, at + 1);
            return range.getBoundingClientRect().x;
        });
    }"""
    expect(opened.locator(".said")).to_have_text(HEBREW)
    for selector, is_right_to_left in ((".said", True), (".reply pre", True), ("mark", False)):
        first, last = opened.locator(selector).evaluate(ends)
        assert (first > last) == is_right_to_left, selector
