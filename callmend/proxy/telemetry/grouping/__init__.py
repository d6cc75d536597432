"""Which turns form a conversation. The inspector and replay both ask here, so that they group turns alike.

`task` finds the user's own words, `footprint` sums a turn up, and `grouper` compares footprints. None does I/O.
"""

from callmend.proxy.telemetry.grouping.footprint import Footprint, footprint_of
from callmend.proxy.telemetry.grouping.grouper import Grouper, Membership
from callmend.proxy.telemetry.grouping.task import own_words, task_of

__all__ = ["Footprint", "Grouper", "Membership", "footprint_of", "own_words", "task_of"]
