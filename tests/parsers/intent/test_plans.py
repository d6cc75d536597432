"""Calls stop at the first that is refused, or that needs what only an earlier call could give. Model-labelled."""

import pytest

from tests.parsers.kit import envelope, ran, scan, tagged, tool, user

TOOLS = [
    tool("find_contact", "name", name="string"),
    tool("get_price", "ticker", ticker="string"),
    tool("get_weather", "city", city="string"),
    tool("get_order", "order_id", order_id="string"),
    tool("calculator", "expression", expression="string"),
    tool("send_mail", "to", "body", to="string", body="string"),
    tool("send_sms", "number", "text", number="string", text="string"),
    tool("book_hotel", "guest", "city", guest="string", city="string"),
    tool("add_event", "title", title="string"),
    tool("grep", "pattern", pattern="string"),
]
ASK = "Look up Dana and the price of ACME. Get the weather in her city, the cost of 4 shares, her order, and tell her."
LOOKUPS = [("find_contact", {"name": "Dana"}), ("get_price", {"ticker": "ACME"})]


def plan(later, request=ASK, write=envelope):
    steps = [*LOOKUPS, later, ("add_event", {"title": "Dana"})]
    return scan("\n".join(write(name, **arguments) for name, arguments in steps), request, TOOLS)


def mail(to, body="Hello"):
    return "send_mail", {"to": to, "body": body}


def weather(city):
    return "get_weather", {"city": city}


def sum_of(expression):
    return "calculator", {"expression": expression}


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        (mail("dana@example.com"), "made-up"),
        (mail("Dana <dana@example.com>"), "made-up"),
        (mail("dana_email"), "made-up"),
        (mail("Dana's email"), "made-up"),
        (mail("<address>"), "placeholder"),
        (mail("Dana", "ACME costs {price}."), "placeholder"),
        (mail("Dana", "The 4 shares cost [total cost] today."), "placeholder"),
        (("send_sms", {"number": "555-0100", "text": "Hi"}), "made-up"),
        (("send_sms", {"number": "+44 20 7946 0000", "text": "Hi"}), "made-up"),
        (("get_order", {"order_id": "ORD-12345"}), "made-up"),
        (("get_order", {"order_id": "1"}), "made-up"),
        (("book_hotel", {"guest": "Dana", "city": "Springfield"}), "made-up"),
        *((weather(city), "made-up") for city in ("New York", "Город Даны", "東京", "springfield", "")),
        *((weather(city), "made-up") for city in ("City from the lookup", "Unknown City", "Wherever Dana lives")),
        *((weather(city), "made-up") for city in ("her city", "Dana's city", "CITY", "the shares")),
        *((weather(city), "placeholder") for city in ("$city", "$1", "{{contact.city}}", "TBD", "contact_city", "N/A")),
        (weather("???"), "placeholder"),
        (weather("contact.city"), "made-up"),
        *((sum_of(text), "placeholder") for text in ("4 * price", "4 * result", "4 <price>", "4*ACME_PRICE")),
        (sum_of("4 * 150.25"), "made-up"),
    ],
    ids=ascii,
)
def test_a_plan_stops_at_a_value_that_only_a_result_could_give(later, expected):
    result = plan(later)
    assert (len(result.calls), [refusal.row for refusal in result.refusals]) == (2, [expected, "after-refused"])


@pytest.mark.parametrize(
    ("later", "words"),
    [
        (mail("ops@example.org", "Good morning! Regrettably, nobody can attend."), "Tell ops@example.org I am off."),
        (weather("Lyon, France"), "And the weather in Lyon?"),
        (weather("New York City"), "And the weather in New York?"),
        (weather("札幌"), "札幌の天気も。"),
        (sum_of("12 * 7"), "What is 12 times 7?"),
        (sum_of("0.15 * 80"), "What is 15% of 80?"),
        (("add_event", {"title": "Quarterly Review"}), "Put the meeting in my calendar."),
        (("get_order", {"order_id": "A-77"}), "Where is order a-77?"),
        (("grep", {"pattern": "List<String>|/users/{name}"}), "Find the routes."),
    ],
    ids=ascii,
)
def test_calls_that_need_no_result_all_run(later, words):
    assert len(plan(later, f"Look up Dana and the price of ACME. {words}").calls) == 4


@pytest.mark.parametrize("later", [mail("dana@example.com"), weather("TBD"), sum_of("4 * result")], ids=ascii)
def test_a_marked_call_is_never_dropped_for_its_values(later):
    result = plan(later, write=tagged)
    assert (len(result.calls), result.refusals) == (4, ())


def test_an_address_from_an_earlier_result_is_known():
    messages = [user(ASK), *ran("find_contact", {"name": "Dana"}, '{"email": "dana@example.com"}')]
    assert len(plan(mail("dana@example.com"), messages).calls) == 4


@pytest.mark.parametrize("gap", ["\n", "\nThen I'll add it.\n"])
def test_no_call_runs_after_a_refused_one(gap):
    result = scan(tagged("find_contact") + gap + tagged("add_event", title="Dana"), ASK, TOOLS)
    assert (result.calls, [refusal.row for refusal in result.refusals]) == ((), ["schema", "after-refused"])


def test_a_model_may_put_its_own_call_right():
    text = f"{tagged('find_contact')}\nSorry, I'll try again.\n{tagged('find_contact', name='Dana')}"
    assert [call.arguments for call in scan(text, ASK, TOOLS).calls] == [{"name": "Dana"}]


@pytest.mark.parametrize("write", [tagged, envelope])
@pytest.mark.parametrize("pattern", ["check_output", "parse_result", "url_pattern", "output"])
def test_an_identifier_to_search_for_is_no_placeholder(write, pattern):
    assert len(plan(("grep", {"pattern": pattern}), write=write).calls) == 4


def test_a_version_in_a_url_is_no_mail_address():
    assert len(plan(mail("https://cdn.example/react@18.2.0/"), write=tagged).calls) == 4
