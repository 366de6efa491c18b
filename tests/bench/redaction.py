"""What redaction hides of ordinary source, and of made-up secrets.

python -m tests.bench.redaction [--show] [detect-secrets] [betterleaks] [PATH/redaction.py]

The source is what `make lint` installs. The named rule sets are measured too; install
`detect-secrets` and `pybetterleaks` for them. `--show` prints each line that is changed.
"""

import base64
import json
import random
import re
import runpy
import string
import sys
import time
import uuid
from collections import Counter
from pathlib import Path

from moorage.events.text.redaction import Redactor

ROOT = Path(__file__).parents[2]
# Which files, and how many bytes of them.
CORPUS = (
    (".venv", "*.py", 10_000_000),
    (".venv", "*.json", 2_000_000),
    (".venv", "METADATA", 1_000_000),
    (".tools/console/node_modules", "*.[jt]s", 2_000_000),
    (".tools/console/node_modules", "*.json", 1_000_000),
)
MAX_FILE_BYTES = 200_000
ROUNDS = 20
ALNUM = string.ascii_letters + string.digits
PLACES = {
    "JSON member": '{"api_key": "%s"}',
    "JSON member, vague name": '{"key": "%s"}',
    "bearer header": "curl -H 'Authorization: Bearer %s' https://example.com",
    "URL": "postgres://shop:%s@db.example.com/shop",
    "variable": "export SHOP_SECRET=%s",
    "YAML": "  password: %s",
    "source code": 'client = Client(token="%s")',
    "flag": "deploy --api-key=%s --now",
    "bare": "It printed %s and left.",
}
HOSTILE = ("key", "key=", '"key":"', '\\"key\\":\\"', "bearer ", "://a:", "sk-", "eyJ", "a1", "A")


def ordinary_files():
    for folder, pattern, room in CORPUS:
        paths = sorted((ROOT / folder).rglob(pattern))
        random.Random(1).shuffle(paths)
        for path in paths:
            if room > 0 and path.is_file() and (size := path.stat().st_size) <= MAX_FILE_BYTES:
                room -= size
                yield path.read_text(errors="replace")


def dummy_secrets(rng):
    """By form. They are put together here, so that no scanner finds one in this file."""

    def of(count, letters=ALNUM):
        return "".join(rng.choices(letters, k=count))

    def encoded(value):
        return base64.urlsafe_b64encode(json.dumps(value).encode()).decode().rstrip("=")

    url_safe, digits = f"{ALNUM}-_", string.digits
    return {
        "OpenAI": f"sk-proj-{of(74, url_safe)}{base64.b64encode(b'OpenAI').decode()}{of(74)}",
        "Anthropic": f"sk-ant-api03-{of(93, url_safe)}AA",
        "GitHub": f"ghp_{of(36)}",
        "GitHub, fine-grained": f"github_pat_{of(22)}_{of(59)}",
        "GitLab": f"glpat-{of(20)}",
        "AWS id": f"AKIA{of(16, string.ascii_uppercase + '234567')}",
        "Google": f"AIza{of(35, url_safe)}",
        "Slack": f"xoxb-{of(12, digits)}-{of(12, digits)}-{of(24)}",
        "Stripe": f"sk_live_{of(24)}",
        "npm": f"npm_{of(36)}",
        "SendGrid": f"SG.{of(22)}.{of(43)}",
        "DigitalOcean": f"dop_v1_{of(64, '0123456789abcdef')}",
        "JWT": f"{encoded({'alg': 'HS256'})}.{encoded({'sub': of(12)})}.{of(43, url_safe)}",
        "hex": of(32, "0123456789abcdef"),
        "base62": of(40),
        "UUID": str(uuid.UUID(int=rng.getrandbits(128), version=4)),
        "password": of(14),
        "password of words": "-".join(rng.sample(["heron", "egret", "stork", "crane", "ibis"], 3)),
    }


def samples(seed=1, rounds=ROUNDS):
    """The place, the form, the secret, and the line that holds it."""
    rng = random.Random(seed)
    for _ in range(rounds):
        for place, line in PLACES.items():
            for form, secret in dummy_secrets(rng).items():
                yield place, form, secret, line % secret


def is_hidden(secret, shown):
    """No 8 characters of its second half are left."""
    starts = range(min(len(secret) // 2, len(secret) - 8), len(secret) - 7)
    return not any(secret[at : at + 8] in shown for at in starts)


def detect_secrets():
    """Without its two entropy rules, which on a single line report every word."""
    from detect_secrets.core.scan import scan_line
    from detect_secrets.settings import configure_settings_from_baseline, default_settings

    with default_settings() as settings:
        plugins = [{"name": name} for name in settings.plugins if "Entropy" not in name]
    configure_settings_from_baseline({"plugins_used": plugins})  # none of them calls a vendor

    def hide(line):
        return "[REDACTED]" if any(scan_line(line)) else line  # it does not say where one ends

    return lambda text: "\n".join(map(hide, text.split("\n")))


def betterleaks():
    from pybetterleaks import scan_text

    def hide(text):
        for found in scan_text(text, validation=False, redact=False).findings:
            text = text.replace(found.secret, "[REDACTED]")
        return text

    return hide


def measure(name, hide, files, *, show):
    began, changed = time.process_time(), []
    for text in files:
        shown = set(hide(text).split("\n"))
        changed += [line for line in text.split("\n") if line not in shown]
    speed = sum(map(len, files)) / 1e6 / (time.process_time() - began)
    cases = list(samples())
    missed = Counter(place for place, _, key, line in cases if not is_hidden(key, hide(line)))
    urls = [line for line in changed if re.search("://[^ /]*:[^ /]*@", line)]
    changed = [line for line in changed if line not in urls]
    print(f"{name}, at {speed:.2f} MB/s")
    print(f"  lines changed: {len(urls)} with a login in a URL, and {len(changed)} others")
    print(f"  {len(cases) - missed.total()} of {len(cases)} secrets hidden; missed: {dict(missed)}")
    for size in (5_000, 20_000):
        times = []
        for piece in HOSTILE:
            began = time.process_time()
            hide(piece * (size // len(piece)))
            times.append((time.process_time() - began, piece))
        print(f"  the worst hostile line of {size:,}: {1000 * max(times)[0]:.1f} ms", max(times)[1])
    for line in changed if show else ():
        print(f"    {line.strip()[:150]!r}")


def main(words):
    files, peers = list(ordinary_files()), {"detect-secrets": detect_secrets}
    peers["betterleaks"] = betterleaks
    lines = sum(text.count("\n") for text in files)
    print(f"{len(files):,} files, {sum(map(len, files)) / 1e6:.1f} MB, {lines:,} lines")
    show = "--show" in words
    measure("Moorage", Redactor().text, files, show=show)
    for name in (word for word in words if word != "--show"):
        hide = peers[name]() if name in peers else runpy.run_path(name)["Redactor"]().text
        measure(name, hide, files, show=show)


if __name__ == "__main__":
    main(sys.argv[1:])
