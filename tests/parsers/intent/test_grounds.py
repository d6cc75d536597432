from pathlib import Path

from callmend.parsers import grounds
from callmend.parsers.results import Ground

MANUAL = Path(__file__).parents[3] / "docs" / "parsing.md"


def test_the_manual_explains_every_ground_for_a_refusal():
    lines = MANUAL.read_text(encoding="utf-8").splitlines()
    refusing = [each for each in vars(grounds).values() if isinstance(each, Ground) and each.reason]
    assert refusing
    for ground in refusing:
        assert any(f"`{ground.id}`" in line and line.endswith(f"|`{ground.reason}`|") for line in lines), ground.id
