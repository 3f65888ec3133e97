"""The upgrade from format 2. Only instances changed their shape; other items gained optional fields."""

from osb_platform.model.names import guest_of
from osb_platform.model.record import UNKNOWN_CALLER
from osb_platform.model.resource import Instance, Link
from osb_platform.model.specs import JsonObject


def upgrade(kind: type, old: JsonObject) -> JsonObject:
    if kind is not Instance:
        return old
    new = {name: value for name, value in old.items() if name != "delete_at"}
    set_by = {"arn": UNKNOWN_CALLER, "user_id": "", "account": ""}
    new["time_to_live"] = {"at": old["delete_at"], "set_by": set_by} if old.get("delete_at") else None
    new["roster"] = {member: _link(member, link) for member, link in old["roster"].items()}
    return new


def _link(member: str, link: int) -> int:
    """Upgrade a roster entry.

    Format 2 did not record whether a binding that is not at its broker is protected or has failed. The safe values are
    assumed until `store/upgrades.py` wakes the binding, which then writes the true ones.
    """
    may_be_protected = link & Link.PROTECTED or not link & Link.LIVE
    if may_be_protected and not (link & Link.DELETING or guest_of(member)):
        link |= Link.BLOCKS_TIMER.value
    return link | Link.MAY_EXIST.value if link & (Link.LIVE | Link.WANTED) else link
