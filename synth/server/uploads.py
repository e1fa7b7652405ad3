"""Files sent to the service. Each has a folder of its own, named for its name and content."""

import hashlib
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

from synth.errors import InputError
from synth.server.limits import UPLOAD_BYTES, TooLarge
from synth.server.schemas import Upload

_ID = re.compile(r"up-[0-9a-f]{16}")
_LONGEST_NAME = 200  # Bytes.


class Incoming:
    """An upload on its way in. It has an `id` once it is whole."""

    def __init__(self, name: str, file: BinaryIO) -> None:
        self._file = file
        self._digest = hashlib.sha256(name.encode() + b"/")

    @property
    def id(self) -> str:
        return f"up-{self._digest.hexdigest()[:16]}"

    def write(self, chunk: bytes) -> None:
        check_size(self._file.tell() + len(chunk))
        self._digest.update(chunk)
        self._file.write(chunk)


class Uploads:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._drafts = folder / "incoming"
        shutil.rmtree(self._drafts, ignore_errors=True)  # What a kill left half written.
        self._drafts.mkdir(parents=True)

    def __iter__(self) -> Iterator[Upload]:
        """The newest first."""
        found = [self.describe(path) for folder in self._folder.iterdir() if (path := self.find(folder.name))]
        return iter(sorted(found, key=lambda upload: upload.created, reverse=True))

    def find(self, upload_id: str) -> Path | None:
        """The file, if this is the id of an upload."""
        if not _ID.fullmatch(upload_id):
            return None
        return next((self._folder / upload_id).glob("*"), None)

    @staticmethod
    def describe(path: Path) -> Upload:
        facts = path.stat()
        created = datetime.fromtimestamp(facts.st_mtime, UTC)
        return Upload(id=path.parent.name, name=path.name, bytes=facts.st_size, created=created)

    @contextmanager
    def receive(self, name: str) -> Iterator[Incoming]:
        """The same file sent twice is stored once."""
        _check_name(name)
        draft = Path(tempfile.mkdtemp(dir=self._drafts))
        try:
            with (draft / name).open("wb") as file:
                yield (incoming := Incoming(name, file))
                if not file.tell():
                    raise InputError(f"{name} is empty. Send the file's bytes as the body of the request.")
            try:
                draft.rename(self._folder / incoming.id)
            except OSError:
                if not self.find(incoming.id):
                    raise
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def add(self, name: str, content: bytes) -> str:
        """Store a small file, and return its id."""
        with self.receive(name) as incoming:
            incoming.write(content)
        return incoming.id


def check_size(size: int) -> None:
    if size > UPLOAD_BYTES:
        raise TooLarge(f"An upload may have {UPLOAD_BYTES >> 30} GiB. Compress the file, or split it.")


def _check_name(name: str) -> None:
    if not name.isprintable() or not re.fullmatch(r"[^./\\:][^/\\:]*", name) or name.lower() == "run.db":
        raise InputError('"name" should be a plain file name, such as train.jsonl, with no folder before it.')
    if len(name.encode()) > _LONGEST_NAME:
        raise InputError(f'"name" is longer than {_LONGEST_NAME} bytes. Shorten it.')
