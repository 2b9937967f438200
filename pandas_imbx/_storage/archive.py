"""Packs a model into a zip of JSON and ``.npy`` arrays, and checks such a zip as it unpacks it.

The zip's members are the *state*, which is the JSON that ``_model/state.py`` makes of a model, the
arrays that the state refers to by number, and a *manifest* with the format's number and the SHA-256
digest of every other member. The same zip carries a model inside a pickle.
"""

import hashlib
import io
import json
import os
import shutil
import uuid
import zipfile
import zlib
from pathlib import Path
from typing import IO, Any

import numpy as np

from pandas_imbx._errors import ImbxError
from pandas_imbx._numerics import Array
from pandas_imbx._storage import readers as read
from pandas_imbx._storage.readers import DAMAGE

FORMAT = 3  # of a model's file, which is numbered apart from the format of results
# Limits on a file's unpacked size, so that a small zip cannot exhaust memory. They are judgements.
MAX_BYTES = 2**31  # of all its members
_MAX_JSON_BYTES = 2**28  # of its JSON, which takes several times its size once it is parsed
_MANIFEST = "manifest.json"
_STATE = "model.json"
_DTYPES = ("|b1", "<i4", "<i8", "<u8", "<f4", "<f8")  # that an array may have; never objects
# What reading a damaged zip, JSON or array may raise.
_UNREADABLE = (
    *DAMAGE,
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    RuntimeError,
    SyntaxError,
    OSError,
)


def pack(state: Any, arrays: list[Array], version: str, *, is_file: bool) -> bytes:
    """Returns the bytes of a zip that holds a model's state and arrays.

    ``version`` is the release that writes it. ``is_file`` is false for a zip inside a pickle, which
    is neither compressed nor held to the limits on size.
    """
    members = {_STATE: json.dumps(state, allow_nan=False).encode()}
    for number, array in enumerate(arrays):
        buffer = io.BytesIO()
        little_endian = array.astype(array.dtype.newbyteorder("<"), order="C", copy=False)
        np.lib.format.write_array(buffer, little_endian, version=(1, 0), allow_pickle=False)
        members[f"{number}.npy"] = buffer.getvalue()
    digests = {name: hashlib.sha256(content).hexdigest() for name, content in members.items()}
    manifest = {"format": FORMAT, "version": version, "sha256": digests}
    members = {_MANIFEST: json.dumps(manifest).encode(), **members}
    if is_file:
        _require_room({name: len(content) for name, content in members.items()})

    buffer = io.BytesIO()
    method = zipfile.ZIP_DEFLATED if is_file else zipfile.ZIP_STORED
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            member = zipfile.ZipInfo(name)  # Its date is fixed, so one model gives the same bytes.
            archive.writestr(member, content, compress_type=method, compresslevel=1)
    return buffer.getvalue()


def unpack(file: IO[bytes], *, is_file: bool) -> tuple[Any, list[Array], int]:
    """Opens what ``pack`` wrote, and returns the state, the arrays and the format's number.

    It raises ImbxError if the zip is damaged, of a later format, or too large for a file.
    """
    try:
        with zipfile.ZipFile(file) as archive:
            members = archive.infolist()
            if is_file:  # The members are numbered, since a zip can hold one name twice.
                _require_room({f"{n} {m.filename}": m.file_size for n, m in enumerate(members)})
            number, digests = _read_manifest(archive)
            state = json.loads(_checked(archive, _STATE, digests))
            names = [f"{position}.npy" for position in range(len(digests) - 1)]
            arrays = [_as_array(_checked(archive, name, digests)) for name in names]
            return state, arrays, number
    except ImbxError:
        raise
    except _UNREADABLE as error:
        raise damaged(error) from error


def damaged(error: Exception) -> ImbxError:
    """Builds the user's error for a damaged model file, from what reading it raised."""
    problem = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
    return ImbxError(
        f"The file is damaged, or is not one that model.save wrote: {problem}. Copy it again "
        "from where it was saved. If it is a pickle, open it with pickle or joblib."
    )


def _require_room(sizes: dict[str, int]) -> None:
    """Refuses members whose unpacked sizes, in bytes and by name, together exceed the limits."""
    of_json = sum(size for name, size in sizes.items() if name.endswith(".json"))
    for size, limit in [(sum(sizes.values()), MAX_BYTES), (of_json, _MAX_JSON_BYTES)]:
        if size > limit:
            raise ImbxError(
                f"The model is too large for a file: it unpacks to {size:,} bytes, and the limit "
                f"is {limit:,}. Fit it with a lower max_rows, or on fewer levels."
            )


def _read_manifest(archive: zipfile.ZipFile) -> tuple[int, dict[str, str]]:
    """Returns the format's number, and the digest of each member by its name.

    It refuses a later format, and a zip whose members are not exactly those that are listed.
    """
    manifest = json.loads(_content(archive, _MANIFEST))
    number = read.count(manifest["format"])
    if number > FORMAT:
        raise ImbxError(
            f"The model was saved in format {number}, by a newer pandas-imbx. This release reads "
            f"up to format {FORMAT}. Upgrade pandas-imbx."
        )
    digests: dict[str, str] = manifest["sha256"]
    if number < 1 or sorted(archive.namelist()) != sorted([_MANIFEST, *digests]):
        raise ValueError("its parts are not those that it lists")
    return number, digests


def _content(archive: zipfile.ZipFile, name: str) -> bytes:
    """Unpacks one member, and stops at the size that the zip declares for it."""
    member = archive.getinfo(name)
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{name} is packed in an unknown way")
    with archive.open(member) as stream:
        return stream.read(member.file_size + 1)


def _checked(archive: zipfile.ZipFile, name: str, digests: dict[str, str]) -> bytes:
    """Unpacks one member, and refuses it unless it has the digest that the manifest gives."""
    content = _content(archive, name)
    if hashlib.sha256(content).hexdigest() != digests[name]:
        raise ValueError(f"{name} has been altered")
    return content


def _as_array(content: bytes) -> Array:
    """Parses a ``.npy`` member, which must be in C order and have one of ``_DTYPES``.

    ``np.load`` would first set aside as much memory as the header asks for, however short the data.
    """
    stream = io.BytesIO(content)
    np.lib.format.read_magic(stream)
    shape, by_column, dtype = np.lib.format.read_array_header_1_0(stream)
    if by_column or dtype.str not in _DTYPES:
        raise ValueError(f"an array is of an unknown kind, {dtype.str}")
    return np.frombuffer(content, dtype, offset=stream.tell()).reshape(shape).copy()


def write_atomically(path: str | os.PathLike[str], content: bytes) -> None:
    """Writes a file by way of a draft beside it, which then takes its place.

    A crash leaves the old file or the new one, and at worst the draft too. A named pipe or a device
    is written to directly, and stays what it is.
    """
    if os.path.exists(path) and not os.path.isfile(path):
        Path(path).write_bytes(content)
        return
    target = Path(path).resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        with draft.open("xb") as file:
            if target.is_file():
                shutil.copymode(target, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as error:  # The message must name the user's path, and not the draft.
        error.filename, error.filename2 = os.fspath(path), None
        raise
    finally:
        draft.unlink(missing_ok=True)
