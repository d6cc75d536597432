import re

from hypothesis import given
from hypothesis import strategies as st

from callmend.turn.request.roles import in_plain_roles

ROLES = st.lists(st.sampled_from(["system", "developer", "user", "assistant", "tool"]), min_size=1, max_size=8)


def conversation(roles):
    return [{"role": role, "content": f"<{at}>"} for at, role in enumerate(roles)]


@given(ROLES)
def test_turns_alternate_and_every_message_stays_in_its_order(roles):
    plain = in_plain_roles(conversation(roles))
    initials = "".join(message["role"][0] for message in plain)
    assert re.match("s?u", initials) and not re.search("uu|aa|tu|.s|d", initials)
    assert re.findall(r"<(\d)>", str(plain)) == [str(at) for at in range(len(roles))]
    assert in_plain_roles(plain) == plain
