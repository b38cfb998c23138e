"""The whole jobs as an SVG. Bars grow from 1× on a log scale, on a ground that suits any page."""

import math
from xml.sax.saxutils import escape

WIDTH, LEFT, RIGHT, TOP, PITCH, BAR = 820, 300, 760, 58, 27, 11
RUNS = ("First run", "#e69f00"), ("Second run", "#005a9c")


def draw(rows):
    """Each row has a label and the two speed-ups."""
    ratios = [ratio for _, *both in rows for ratio in both]
    low, high = math.floor(math.log2(min(*ratios, 0.5))), math.ceil(math.log2(max(ratios)))
    bottom = TOP + PITCH * len(rows)

    def x_of(ratio):
        return round(LEFT + (math.log2(ratio) - low) / (high - low) * (RIGHT - LEFT), 1)

    def text(x, y, words, anchor="start"):
        return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'

    def box(x, y, width, colour, height=BAR):
        return f'<rect x="{x}" y="{y}" width="{width:.1f}" height="{height}" fill="{colour}"/>'

    parts = [box(0, 0, WIDTH, "white", bottom + 28),
             text(12, 22, "Speed of whole jobs, against the same program without h5cached")]
    for n, (name, colour) in enumerate(RUNS):
        parts += [box(LEFT + 110 * n, 34, BAR, colour), text(LEFT + 110 * n + 16, 44, name)]
    for power in range(low, high + 1):
        parts += [box(x_of(2**power), TOP - 4, 1, "#ddd" if power else "#444", bottom - TOP + 4),
                  text(x_of(2**power), bottom + 16, f"{2**power:g}×", "middle")]
    for n, (label, *both) in enumerate(rows):
        parts.append(text(LEFT - 10, TOP + PITCH * n + BAR + 4, label, "end"))
        for run, ratio in enumerate(both):
            y, (start, end) = TOP + PITCH * n + BAR * run, sorted([x_of(1), x_of(ratio)])
            parts += [box(start, y, max(end - start, 1), RUNS[run][1]),
                      text(end + 4, y + BAR - 1, f"{ratio:.{1 + (ratio < 1.2)}f}×")]
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" '
                      f'height="{bottom + 28}" font-family="sans-serif" font-size="12">',
                      *parts, "</svg>\n"])
