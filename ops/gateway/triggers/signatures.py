"""Checking that a delivery was signed with a webhook's secret, in either of two ways."""

from __future__ import annotations

import hashlib
import hmac
import re
from collections.abc import Mapping
from typing import NamedTuple

from standardwebhooks.webhooks import Webhook, WebhookVerificationError

GITHUB, STANDARD = "x-hub-signature-256", "webhook-signature"
UNSIGNED = (
    "Sign it with the webhook's secret: X-Hub-Signature-256 with X-GitHub-Delivery, "
    "or webhook-signature with webhook-id and webhook-timestamp."
)
_ID = re.compile(r"[!-~]{1,256}")


class BadSignatureError(Exception):
    pass


class Signed(NamedTuple):
    """`key` is the same for a repeat, and nobody can change it without the secret."""

    key: str
    id: str
    is_githubs: bool


def claimed_id(headers: Mapping[str, str]) -> str:
    """It needs no body, so what cannot be signed is refused before that is read."""
    own = headers.get("x-github-delivery" if GITHUB in headers else "webhook-id", "")
    if not ((GITHUB in headers or STANDARD in headers) and _ID.fullmatch(own)):
        raise BadSignatureError(UNSIGNED)
    return own


def verified(secret: str, headers: Mapping[str, str], body: bytes) -> Signed:
    """The names of `headers` are in lower case."""
    own_id = claimed_id(headers)
    if GITHUB in headers:
        wanted = f"sha256={hmac.new(secret.encode(), body, 'sha256').hexdigest()}"
        if not hmac.compare_digest(wanted.encode(), headers[GITHUB].encode()):
            raise BadSignatureError("The signature does not match. Check the webhook's secret.")
        # GitHub signs the body alone, so whoever has seen one could send it under new ids.
        return Signed(f"body {hashlib.sha256(body).hexdigest()}", own_id, is_githubs=True)
    try:
        Webhook(secret).verify(body, dict(headers), json_parse=False)
    except WebhookVerificationError as error:
        raise BadSignatureError(f"{error}. Check the webhook's secret, and both clocks.") from error
    return Signed(f"id {own_id}", own_id, is_githubs=False)
