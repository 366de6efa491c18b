"""Backups that were cut off, and those of earlier releases."""

import hashlib
import shutil

import pytest

from moorage.storage import maintenance, schema
from moorage.storage.errors import StoreError
from moorage.storage.store import DATA_FILE, Store
from tests.storage.test_damage import fill, quietly
from tests.support.rig import START_MS, Rig


@pytest.fixture
def log(tmp_path):
    (tmp_path / "data").mkdir()
    fill(tmp_path / "data/log")
    image = tmp_path / f"data/images/session/{hashlib.sha256(b'bird').hexdigest()[:32]}.png"
    image.parent.mkdir(parents=True)
    image.write_bytes(b"bird")
    return tmp_path / "data/log"


def restore(log, source):
    maintenance.restore(log, source, quietly, START_MS, lambda: "new")


def test_no_stage_of_a_backup_that_was_killed_is_restored(log, tmp_path):
    backup, stages = tmp_path / "backup", {}

    def keep_what_a_kill_would_leave(doing, *_):
        stages[doing] = shutil.copytree(backup, tmp_path / doing, dirs_exist_ok=True)

    maintenance.backup(log, backup, keep_what_a_kill_would_leave)
    before = (log / DATA_FILE).read_bytes()

    assert {"log", "items", "recent", "sessions", "images"} <= set(stages)
    for doing, left in stages.items():
        moved = shutil.copytree(left / "draft", tmp_path / f"moved-{doing}")
        for source in (left, left / "draft", moved):
            with pytest.raises(StoreError, match="was cut off"):
                restore(log, source)
    for unmarked in (tmp_path / "moved-items", tmp_path / "recent/draft"):
        with Store(unmarked) as store:  # as an earlier release left it
            store.write(lambda txn: txn.delete(schema.META, maintenance.UNFINISHED))
        with pytest.raises(StoreError, match="was cut off"):
            restore(log, unmarked)
    assert (log / DATA_FILE).read_bytes() == before


@pytest.mark.parametrize("name", ["backup", "draft"])
def test_a_backup_of_the_store_alone_restores_as_earlier_releases_made_it(log, tmp_path, name):
    maintenance.backup(log, tmp_path / name, quietly)
    shutil.rmtree(tmp_path / name / "images")
    (tmp_path / name / "lock.mdb").unlink()
    with Rig(log) as rig:
        ids = [item.item_id for item in rig.items()]

    restore(tmp_path / "restored", tmp_path / name)

    with Rig(tmp_path / "restored") as rig:
        assert [item.item_id for item in rig.items()][: len(ids)] == ids != []


def test_images_are_copied_privately_and_a_damaged_one_is_named(log, tmp_path):
    maintenance.backup(log, tmp_path / "backup", quietly)
    (copy,) = (tmp_path / "backup").glob("images/*/*")
    assert (copy.read_bytes(), copy.stat().st_mode & 0o077) == (b"bird", 0)

    copy.write_bytes(b"bir")

    with pytest.raises(StoreError, match=f"{copy.name} is damaged"):
        restore(log, tmp_path / "backup")
