"""Changing single files of a work tree. No link is followed, and no unknown content is lost."""

from __future__ import annotations

import errno
import hashlib
import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from moorage.actors.machine.checkpoints import listing
from moorage.actors.machine.checkpoints.store import Change, Entry

LINK, PLAIN, EXECUTABLE = "120000", "100644", "100755"
DRAFT = b".moorage-draft"
_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


class InTheWayError(Exception):
    """Something is there that no checkpoint holds."""


@contextmanager
def _folder_of(top: str, path: bytes, *, make: bool) -> Iterator[int]:
    with ExitStack() as stack:
        stack.callback(os.close, folder := os.open(top, _FOLDER))
        for name in path.split(b"/")[:-1]:
            if make:
                with suppress(FileExistsError):
                    os.mkdir(name, dir_fd=folder)
            try:
                stack.callback(os.close, folder := os.open(name, _FOLDER, dir_fd=folder))
            except OSError as error:
                if error.errno in (errno.ELOOP, errno.ENOTDIR):
                    raise InTheWayError from error
                raise
        yield folder


def _look(folder: int, path: bytes) -> os.stat_result | None:
    with suppress(FileNotFoundError):
        found = os.lstat(os.path.basename(path), dir_fd=folder)
        return None if listing.is_placeholder(path, found) else found
    return None


def _is(entry: Entry | None, folder: int, name: bytes, found: os.stat_result) -> bool:
    if entry is None or found.st_size > listing.MAX_FILE_BYTES:
        return False
    if stat.S_ISLNK(found.st_mode):
        mode, data = LINK, os.readlink(name, dir_fd=folder)
    elif stat.S_ISREG(found.st_mode):
        mode = EXECUTABLE if found.st_mode & stat.S_IXUSR else PLAIN
        flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
        with open(os.open(name, flags, dir_fd=folder), "rb") as file:
            data = file.read(listing.MAX_FILE_BYTES + 1)
    else:
        return False
    digest = hashlib.new("sha1" if len(entry.oid) == 40 else "sha256", b"blob %d\0" % len(data))
    digest.update(data)
    return entry == (mode, digest.hexdigest())


def delete(top: str, path: bytes, expected: Entry | None) -> None:
    """With the folders that this leaves empty."""
    name = os.path.basename(path)
    is_known = True
    # If a folder above it has become a file, it is gone already.
    with suppress(FileNotFoundError, InTheWayError), _folder_of(top, path, make=False) as folder:
        found = _look(folder, path)
        if found and not stat.S_ISDIR(found.st_mode):
            is_known = _is(expected, folder, name, found)
            if is_known:
                os.unlink(name, dir_fd=folder)
    if not is_known:
        raise InTheWayError
    with suppress(OSError, InTheWayError):
        while path := os.path.dirname(path):
            with _folder_of(top, path, make=False) as folder, suppress(FileNotFoundError):
                os.rmdir(os.path.basename(path), dir_fd=folder)


def write(top: str, path: bytes, change: Change, data: bytes) -> None:
    """In one step. A file that is there keeps its permissions, but for being executable."""
    name, (expected, wanted) = os.path.basename(path), change
    assert wanted is not None
    with _folder_of(top, path, make=True) as folder:
        found = _look(folder, path)
        if found and stat.S_ISDIR(found.st_mode):
            _remove_empty(folder, name)
        elif found and _is(wanted, folder, name, found):
            return
        elif found and not _is(expected, folder, name, found):
            raise InTheWayError
        with suppress(FileNotFoundError):
            os.unlink(DRAFT, dir_fd=folder)  # which a crash has left
        if wanted.mode == LINK:
            os.symlink(data, DRAFT, dir_fd=folder)
        else:
            earlier = found if found and stat.S_ISREG(found.st_mode) else None
            _write_draft(folder, data, earlier, is_executable=wanted.mode == EXECUTABLE)
        os.replace(DRAFT, name, src_dir_fd=folder, dst_dir_fd=folder)


def _write_draft(
    folder: int, data: bytes, earlier: os.stat_result | None, *, is_executable: bool
) -> None:
    flags, mode = os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o777 if is_executable else 0o666
    with open(own := os.open(DRAFT, flags, mode, dir_fd=folder), "wb") as file:
        if earlier:
            kept = earlier.st_mode & 0o666
            os.fchmod(own, kept | (kept & 0o444) >> 2 if is_executable else kept)
        try:
            file.write(data)
            file.flush()
        except OSError:
            os.unlink(DRAFT, dir_fd=folder)
            raise
        # Python's caches, among others, take a file of the same size and second for unchanged.
        if earlier and 0 <= (then := int(earlier.st_mtime)) - int(os.fstat(own).st_mtime) < 60:
            os.utime(own, (then + 1, then + 1))


def _remove_empty(folder: int, name: bytes) -> None:
    """A folder that holds nothing but folders."""
    try:
        own = os.open(name, _FOLDER, dir_fd=folder)
        try:
            for each in os.listdir(own):
                _remove_empty(own, os.fsencode(each))
        finally:
            os.close(own)
        os.rmdir(name, dir_fd=folder)
    except (OSError, RecursionError) as error:
        raise InTheWayError from error
