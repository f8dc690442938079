"""Workbooks written as XML, so that they may hold what no library would write."""

from zipfile import ZIP_DEFLATED, ZipFile

_MAIN = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
_KINDS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
_LINKS = '<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">'
BOOK_LINKS = "xl/_rels/workbook.xml.rels"
SHEET, STRINGS, BOOK = "xl/worksheets/sheet1.xml", "xl/sharedStrings.xml", "xl/workbook.xml"


def _links(kind, targets):
    each = (
        f'<Relationship Id="r{at}" Type="{_KINDS}/{kind}" Target="{target}"/>'
        for at, target in enumerate(targets)
    )
    return f"{_LINKS}{''.join(each)}</Relationships>"


def parts(rows, strings=("a", "b"), sheets=1):
    """`rows` is the XML inside each sheet. Style 1 shows a date, and style 2 a duration."""
    titles = "".join(
        f'<sheet name="s{at}" sheetId="{at + 1}" r:id="r{at}"/>' for at in range(sheets)
    )
    files = [f"xl/worksheets/sheet{at + 1}.xml" for at in range(sheets)]
    shared = "".join(f"<si><t>{text}</t></si>" for text in strings)
    styles = "".join(f'<xf numFmtId="{number}"/>' for number in (0, 14, 46))
    return {
        **dict.fromkeys(files, f"<worksheet {_MAIN}><sheetData>{rows}</sheetData></worksheet>"),
        STRINGS: f'<sst {_MAIN} uniqueCount="{len(strings)}">{shared}</sst>',
        BOOK: f'<workbook {_MAIN} xmlns:r="{_KINDS}"><sheets>{titles}</sheets></workbook>',
        BOOK_LINKS: _links("worksheet", [f"/{file}" for file in files]),
        "xl/styles.xml": f"<styleSheet {_MAIN}><cellXfs>{styles}</cellXfs></styleSheet>",
        "_rels/.rels": _links("officeDocument", [BOOK]),
    }


def pack(path, named_parts):
    with ZipFile(path, "w", ZIP_DEFLATED) as archive:
        for name, part in named_parts.items():
            archive.writestr(name, part)
    return path
