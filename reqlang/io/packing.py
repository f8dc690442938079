"""How far a packed file may grow. What it says of its own size is not believed."""

from __future__ import annotations

from copy import copy
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from reqlang.errors import DataError

MAX_UNPACKED = 256 << 20
MAX_GROWTH = 200  # Data packs to about a tenth, and one repeated row to a thousandth.
_SMALL_WORKBOOK = 8 << 20
_STEP = 1 << 20
AS_CSV = "save the sheet as CSV, which is read in parts"


def check_gzip(name: str, packed: int, unpacked: int) -> None:
    """Of the bytes so far."""
    if unpacked > max(MAX_UNPACKED, MAX_GROWTH * packed):
        raise DataError(
            f"{name}: this unpacks to more than {MAX_UNPACKED >> 20} MB, and over {MAX_GROWTH} "
            "times its size; if it is data, unpack it first"
        )


def check_workbook(name: str, packed: int, archive: ZipFile) -> None:
    unpacked = 0
    for part in map(copy, archive.infolist()):
        if part.compress_type not in (ZIP_STORED, ZIP_DEFLATED):  # The others unpack all at once.
            raise BadZipFile("it is packed by a method that workbooks do not use")
        part.file_size = 2 * MAX_UNPACKED  # Python would stop at the stated size. Calamine goes on.
        with archive.open(part) as file:
            while chunk := file.read(_STEP):
                unpacked += len(chunk)
                if unpacked > min(MAX_UNPACKED, max(_SMALL_WORKBOOK, MAX_GROWTH * packed)):
                    limit = f"{MAX_GROWTH} times its size"
                    limit = f"{MAX_UNPACKED >> 20} MB" if unpacked > MAX_UNPACKED else limit
                    raise DataError(f"{name}: the workbook unpacks to more than {limit}; {AS_CSV}")
