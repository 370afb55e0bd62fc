"""The side-by-side figures as one picture."""

from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.parts.punctuality import LAST_CALL, P50, P99
from benchmarks.parts.throughput import TOGETHER
from benchmarks.sides import AZURITE, BARE, SQLITE
from benchmarks.table import Table, shown

_PANELS = (
    ("lateness", P50, "Ten jobs due each second"),
    ("lateness", P99, "Ten jobs due each second"),
    ("burst", LAST_CALL, "A burst of jobs due at one instant"),
    ("create", TOGETHER, "Creating jobs (longer is better)"),
)
_LABELS = {SQLITE: "Tickless, SQLite", AZURITE: "Tickless, Azurite", BARE: "aiohttp, no storage"}


def draw(tables: dict[str, Table], path: Path) -> None:
    panels = [(tables[part], row, title) for part, row, title in _PANELS if part in tables]
    if not panels:
        raise SystemExit("There is nothing to plot without lateness, burst or create.")
    figure = Figure(figsize=(11, 2.6 * ((len(panels) + 1) // 2)), layout="constrained")
    for number, (table, row, title) in enumerate(panels, 1):
        axes, found = figure.add_subplot((len(panels) + 1) // 2, 2, number), table.medians(row)
        colours = ["#1f6feb" if side in (SQLITE, AZURITE) else "#9aa4b2" for side in found]
        bars = axes.barh([_LABELS.get(side, side) for side in found], list(found.values()), color=colours)
        axes.bar_label(bars, [shown(value) for value in found.values()], padding=3)
        axes.set_title(title, loc="left", fontweight="bold", fontsize=11)
        axes.set_xlabel(row)
        axes.invert_yaxis()
        axes.margins(x=0.12)
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=120)
