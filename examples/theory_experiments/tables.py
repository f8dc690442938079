"""Tables that read well in a terminal, and in Markdown."""


def show(title, headings, rows):
    lines = [headings, ["---"] * len(headings), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    print(f"== {title} ==\n")
    for line in lines:
        print("|", " | ".join(map(str.ljust, line, widths)), "|")
    print()
