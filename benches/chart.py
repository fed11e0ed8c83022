"""Draws the chart in docs/performance.md."""

COLOURS = ["#0b7285", "#66b5c2", "#9aa0a6"]
LEFT, WIDTH, BAR = 70, 540, 18


def bars(groups: dict[str, dict[str, float]]) -> str:
    """An SVG with a group of bars, in MB/s, for each corpus."""
    longest = max(value for group in groups.values() for value in group.values())
    names = list(next(iter(groups.values())))
    shapes, top = [], 44
    for index, name in enumerate(names):
        left = LEFT + index * 200
        shapes.append(f'<rect x="{left}" y="14" width="12" height="12" fill="{COLOURS[index]}"/>')
        shapes.append(f'<text x="{left + 18}" y="25">{name}</text>')
    for corpus, group in groups.items():
        shapes.append(f'<text x="10" y="{top + BAR + 13}">{corpus}</text>')
        for colour, value in zip(COLOURS, group.values(), strict=True):
            width = round(WIDTH * value / longest)
            place = f'x="{LEFT}" y="{top}" width="{width}" height="{BAR - 2}"'
            shapes.append(f'<rect {place} fill="{colour}"/>')
            shapes.append(f'<text x="{LEFT + width + 6}" y="{top + 13}">{value:,.0f} MB/s</text>')
            top += BAR
        top += BAR
    head = f'<svg xmlns="http://www.w3.org/2000/svg" width="700" height="{top}"'
    paper = '<rect width="100%" height="100%" fill="#fff"/>'
    style = 'font-family="sans-serif" font-size="13" fill="#222">'
    return "\n".join([f"{head} {style}", paper, *shapes, "</svg>\n"])
