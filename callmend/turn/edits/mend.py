"""The opt-in mend of an exact-match edit that has failed, and that the model sends again with the same fault."""

from copy import deepcopy
from dataclasses import replace

from callmend.adapters.wire.jsontext import Json
from callmend.parsers import Call, Conversation
from callmend.turn.edits.failures import repeated_edits
from callmend.turn.edits.matching import with_exact_text

REPAIR = "edit-text"


def mend_edit(call: Call, tools: Json, conversation: Conversation) -> Call | None:
    """Return the call with the file's exact text, or None if it is to go as it is."""
    mended = replace(call, arguments=deepcopy(call.arguments), repairs=(*call.repairs, REPAIR))
    for edit, file, failed in repeated_edits(mended, tools, conversation):
        if (exact := with_exact_text(*edit.texts, file)) and exact[0] not in failed:
            edit.fields[edit.old_key], edit.fields[edit.new_key] = exact
    return None if mended.arguments == call.arguments else mended
