"""The secrets of webhooks, which must be kept whole to check a signature with.

They are beside the store, so that no backup or export has one, and no restore brings one back.
"""

from __future__ import annotations

import logging
import secrets
from pathlib import Path

import msgspec

from moorage.storage.folder import write_private
from moorage.storage.store import sync_path

logger = logging.getLogger(__name__)


class Secret(msgspec.Struct, frozen=True):
    trigger_id: str
    text: str


class WebhookSecrets:
    """By name. `make` and `forget` block, on the disk, and are for one caller at a time."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._kept: dict[str, Secret] = {}
        try:
            self._kept = msgspec.json.decode(path.read_bytes(), type=dict[str, Secret])
        except FileNotFoundError:
            pass
        except (OSError, msgspec.DecodeError) as error:
            logger.warning("No webhook works, since %s cannot be read: %s", path, error)

    def find(self, name: str) -> Secret | None:
        return self._kept.get(name)

    def make(self, name: str, trigger_id: str) -> None:
        # Hex digits are base64 too, which Standard Webhooks asks for, and need no quoting.
        self._keep(self._kept | {name: Secret(trigger_id, f"whsec_{secrets.token_hex(32)}")})

    def forget(self, name: str) -> None:
        self._keep({key: each for key, each in self._kept.items() if key != name})

    def _keep(self, kept: dict[str, Secret]) -> None:
        write_private(self._path, msgspec.json.encode(kept))
        self._kept = kept
        sync_path(self._path.parent)
