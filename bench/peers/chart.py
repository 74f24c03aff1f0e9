"""The speed-ups as an SVG. It has no background, and its colours suit a light or a dark page."""

import math
from xml.sax.saxutils import escape

from peers.suite import OWN, PEERS, TITLES, TORCH_EAGER, Row

INK = "#78828c"
COLOURS = {"eager": "#3987e5", "graph": "#e0762b"}
WIDTH, LEFT, RIGHT, TOP = 860, 170, 640, 84
ROW_HEIGHT, BAR_HEIGHT = 32, 11


def text(x: float, y: float, words: str, anchor: str = "start", style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}"{style}>{escape(words)}</text>'


def bar(x: float, y: float, width: float, mode: str) -> str:
    size = f'width="{width:.1f}" height="{BAR_HEIGHT}"'
    return f'<rect x="{x:.1f}" y="{y:.1f}" {size} rx="2" fill="{COLOURS[mode]}"/>'


def upright(x: float, top: float, height: float, style: str) -> str:
    return f'<path d="M{x:.1f} {top:.1f}v{height}" stroke="{INK}" {style}/>'


def peer_mark(x: float, middle: float, height: float) -> str:
    return upright(x, middle - height / 2, height, 'stroke-width="3" stroke-linecap="round"')


def legend() -> list[str]:
    title = "Speed-up over eager PyTorch in its faster layout"
    shapes = [text(LEFT, 20, title, style=' font-size="15" font-weight="600"')]
    for x, mode in zip((LEFT, LEFT + 130), OWN, strict=True):
        shapes += [bar(x, 36, 18, mode), text(x + 24, 46, TITLES[mode])]
    return [*shapes, peer_mark(LEFT + 264, 42, 14), text(LEFT + 274, 46, "The fastest peer")]


def draw_row(row: Row, middle: float, unit: float) -> list[str]:
    peer = row.fastest(PEERS)
    peer_speed_up = row.speed_up(peer, TORCH_EAGER)
    peer_x = LEFT + unit * peer_speed_up
    shapes = [text(LEFT - 10, middle + 4, row.name, "end")]
    for top, mode in zip((middle - BAR_HEIGHT - 1, middle + 1), OWN, strict=True):
        speed_up = row.speed_up(mode, TORCH_EAGER)
        end = LEFT + unit * speed_up
        label_x = 6 + (peer_x if 0 < peer_x - end < 40 else end)  # clear of the peer's mark
        label = text(label_x, top + 10, f"{speed_up:.2f}", style=' font-size="11"')
        shapes += [bar(LEFT, top, unit * speed_up, mode), label]
    name = text(RIGHT + 16, middle + 4, f"{peer_speed_up:.2f}  {TITLES[peer]}")
    return [*shapes, peer_mark(peer_x, middle, ROW_HEIGHT - 6), name]


def draw(rows: list[Row]) -> str:
    largest = max(row.speed_up(name, TORCH_EAGER) for row in rows for name in row.results)
    last_tick = math.ceil(largest * 1.05)
    unit, height = (RIGHT - LEFT) / last_tick, ROW_HEIGHT * len(rows)
    shapes = [*legend(), text(RIGHT + 16, TOP - 8, "The fastest peer", style=' font-weight="600"')]
    for tick in range(0, last_tick + 1, math.ceil(last_tick / 12)):
        x = LEFT + unit * tick
        shapes += [
            upright(x, TOP, height, 'opacity="0.25"'),
            text(x, TOP - 8, f"{tick}x", "middle"),
        ]
    for number, row in enumerate(rows):
        shapes += draw_row(row, TOP + ROW_HEIGHT * (number + 0.5), unit)
    size = f'width="{WIDTH}" viewBox="0 0 {WIDTH} {TOP + height + 8}"'
    font = f'font-family="system-ui, sans-serif" font-size="13" fill="{INK}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>'
    return "\n".join([opening, *shapes, "</svg>\n"])
