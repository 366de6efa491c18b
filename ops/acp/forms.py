"""How an approval or a question is put to an editor, and what its reply chose."""

from __future__ import annotations

from collections.abc import Mapping

from acp import schema

from moorage.ops.client import Approval, Question, Waiting

_CHOICE, _OWN_WORDS = "choice", "text"
_OPTION_KINDS: dict[str, schema.PermissionOptionKind] = {
    "accept": "allow_once",
    "acceptForSession": "allow_always",
}


def permission_options(asked: Approval | Question) -> list[schema.PermissionOption]:
    otherwise: schema.PermissionOptionKind = (
        "reject_once" if isinstance(asked, Approval) else "allow_once"
    )
    return [
        schema.PermissionOption(
            option_id=option.id, name=option.label, kind=_OPTION_KINDS.get(option.id, otherwise)
        )
        for option in asked.options
    ]


def form(question: Question) -> schema.ElicitationSchema:
    fields = {}
    if question.options:
        options = [
            schema.EnumOption(const=option.id, title=option.label, description=option.description)
            for option in question.options
        ]
        fields[_CHOICE] = schema.ElicitationStringPropertySchema(title="Answer", one_of=options)
    if question.free_text_question_id:
        fields[_OWN_WORDS] = schema.ElicitationStringPropertySchema(title="In your own words")
    required = list(fields) if len(fields) == 1 else []
    return schema.ElicitationSchema(type="object", properties={**fields}, required=required)


def answer_in(filled: Mapping[str, object]) -> str | None:
    given = (filled.get(name) for name in (_OWN_WORDS, _CHOICE))
    return next((each for each in given if isinstance(each, str) and each.strip()), None)


def still_waiting(prompt: Waiting) -> str:
    if isinstance(prompt.body, Question):
        return f"The question still waits. To answer it: moorage answer {prompt.id} TEXT"
    return f"The approval still waits: moorage approve {prompt.id}, or moorage deny {prompt.id}"
