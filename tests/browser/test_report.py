from playwright.sync_api import expect

from tests.bench.kit import BARE, TAGGED, saved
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


def test_a_comparison_shows_both_readings(page, tmp_path):
    trace = saved(tmp_path, {"answer": TAGGED}, {"answer": BARE})
    run("ab", trace, "--a", "marked", "--b", "all", "--html", tmp_path / "page.html", check=True)
    page.goto((tmp_path / "page.html").as_uri())
    expect(page.locator(".row")).to_contain_text(["gained"])
    readings = page.locator(".step")
    expect(readings).to_contain_text(["As A reads it", "As B reads it"])
    assert [reading.locator("mark").all_text_contents() for reading in readings.all()] == [[], [BARE]]
