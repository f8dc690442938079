"""A workbook is packed from its XML parts, which zero bytes separate, and read as a data file.

Mutating the archive instead would only break its checksums.
"""

from tests.fuzz.data_files import read
from tests.support.workbooks import pack, parts

_HEADER = '<row r="2"><c r="A2" t="s"><v>0</v></c><c r="B2" t="s"><v>1</v></c></row>'
_ROWS = [
    '<row r="3"><c r="A3"><v>2500.5</v></c><c r="B3" t="b"><v>1</v></c></row>',
    '<row><c s="1"><v>45352</v></c><c s="2"><v>1.5</v></c></row>',
    '<row><c t="e"><v>#DIV/0!</v></c><c t="e"><v>#N/A</v></c></row>',
    '<row r="9"><c r="A9"><f>A3</f></c><c r="B9" t="str"><f>A2</f><v>north</v></c></row>',
    '<row><c t="inlineStr"><is><t>1,5</t></is></c><c t="d"><v>2024-03-01T00:00:00</v></c></row>',
]
_TITLE = '<row r="1"><c r="A1" t="inlineStr"><is><t>Loans</t></is></c></row>'


def seeds():
    sheets = [*(_HEADER + row for row in _ROWS), _TITLE + _HEADER + "".join(_ROWS), _TITLE]
    return ["\0".join(parts(rows).values()).encode() for rows in sheets]


def run(data, folder):
    book = dict(zip(parts(""), data.split(b"\0"), strict=False))
    read(pack(folder / "book.xlsx", book), len(data))
