"""What an agent asked for and did not get."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal

from moorage.events.model.items import Approval, Item, Question, person_allowed
from moorage.events.model.reports import Declined
from moorage.events.text.rule_wording import with_reason
from moorage.events.text.wording import SETUP_ITEM, what_is_asked


def declined(items: Iterable[Item]) -> list[Declined]:
    found = []
    for item in items:
        body = item.body
        if item.item_id.startswith(SETUP_ITEM):  # which waits for a person instead
            continue
        if isinstance(body, Approval) and body.ruling and body.ruling.decision == "deny":
            found.append(
                Declined(item.item_id, what_is_asked(body), "rule", with_reason(body.ruling))
            )
        elif (
            isinstance(body, Approval | Question) and body.resolution.selected_option_id != "accept"
        ):
            judged = body.review.assessment if isinstance(body, Approval) and body.review else None
            by: Literal["guardian", "host"] = "guardian" if judged else "host"
            why = judged.rationale if judged else None
            found.append(Declined(item.item_id, what_is_asked(body), by, why))
    return found


def declined_unattended(items: Iterable[Item]) -> list[Declined]:
    """In a session that a person may have answered too."""
    return declined(filter(_is_settled_without_a_person, items))


def _is_settled_without_a_person(item: Item) -> bool:
    if not isinstance(body := item.body, Approval | Question) or person_allowed(item):
        return False
    is_ruled = isinstance(body, Approval) and body.answered_by_rule is not None
    return is_ruled or body.resolution.resolved_by in ("host", "guardian")
