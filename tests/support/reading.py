"""Files read piece by piece, as plain Python values."""

import pickle

from reqlang.data.values import public
from reqlang.io import ReadOptions, open_dataset
from reqlang.language.types import Field

BAD = "bad"


def read_columns(paths, kinds, **options):
    """The values by name, each row's line, and the notes. Every piece goes through pickle."""
    fields = [Field(name, kind, optional=True) for name, kind in kinds.items()]
    columns, lines, notes, size = {name: [] for name in kinds}, [], [], 0
    with open_dataset(
        paths if isinstance(paths, list) else [paths], ReadOptions(**options)
    ) as data:
        for piece in data.pieces(fields):
            file = pickle.loads(pickle.dumps(piece)).read()
            batch = file.read(fields)
            for name, kind in kinds.items():
                bad = batch.bad.get(name, [False] * batch.size)
                cells = zip(bad, batch.columns[name], strict=True)
                columns[name] += [BAD if wrong else public(kind, cell) for wrong, cell in cells]
            lines += file.lines.tolist()
            notes += file.notes
            size += piece.size
        assert size == data.size
    return columns, lines, "\n".join([*data.notes, *notes])
