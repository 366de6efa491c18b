"""Sending to a webhook as GitHub and as a Standard Webhooks sender do."""

import hmac
import http.client
import json
import uuid
from datetime import UTC, datetime

from standardwebhooks import Webhook

from tests.support.waits import PATIENCE_S


def labelled(number, label="agent", body="It rounds down.", sender="maintainer"):
    issue = {"number": number, "title": "Totals are off", "body": body, "labels": [{"name": label}]}
    issue |= {"html_url": "https://example.invalid/1", "events_url": "https://example.invalid/api"}
    said = {"action": "labeled", "issue": issue, "label": {"name": label}}
    return json.dumps(said | {"sender": {"login": sender}}).encode()


def as_github(secret, body, event="issues", delivery=None):
    return {
        "X-Hub-Signature-256": f"sha256={hmac.new(secret.encode(), body, 'sha256').hexdigest()}",
        "X-GitHub-Delivery": delivery or str(uuid.uuid4()),
        "X-GitHub-Event": event,
    }


def as_standard(secret, body, delivery, at=None):
    at = at or datetime.now(UTC)
    return {
        "webhook-id": delivery,
        "webhook-timestamp": str(int(at.timestamp())),
        "webhook-signature": Webhook(secret).sign(delivery, at, body),
    }


def post(address, name, body, headers):
    """The status, and the answer's JSON."""
    connection = http.client.HTTPConnection(address, timeout=PATIENCE_S)
    try:
        connection.request("POST", f"/hooks/{name}", body, headers)
        reply = connection.getresponse()
        return reply.status, json.loads(reply.read())
    finally:
        connection.close()
