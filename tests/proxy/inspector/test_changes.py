from callmend.proxy.inspector.changes import changed_content, changed_settings


def test_the_order_of_keys_is_no_change():
    before = {"model": "m", "messages": [{"role": "user", "content": "Hi"}], "format": {"a": {"b": 1, "c": 2}}}
    after = {"format": {"a": {"c": 2, "b": 1}}, "messages": [{"content": "Hi", "role": "user"}], "model": "m"}
    assert changed_settings(before, after) == changed_content(before, after) == []


def test_a_setting_that_only_moved_is_no_change():
    before = {"temperature": 0, "max_tokens": 9, "seed": 1}
    after = {"options": {"temperature": 0, "num_predict": 9, "seed": 2}}
    lines = ["-max_tokens: 9", "-seed: 1", "+options.num_predict: 9", "+options.seed: 2"]
    assert changed_settings(before, after) == lines


def test_a_long_text_shows_only_the_lines_that_changed():
    lines = [f"line {number}" for number in range(50)]
    before, after = ({"messages": [{"content": "\n".join(text)}]} for text in (lines, [*lines, "added"]))
    assert [line.split()[-1] for line in changed_content(before, after)] == ["48", "49", "added"]
