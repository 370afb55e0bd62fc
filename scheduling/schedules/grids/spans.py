"""Sets of times, each a sorted tuple of spans that include both ends and do not touch."""

from bisect import bisect_left, bisect_right
from operator import itemgetter

from scheduling.schedules.grids.base import Grid

Span = tuple[int, int]
Spans = tuple[Span, ...]

END = 2**62  # after every instant and every wall time
ALWAYS: Spans = ((0, END),)
_LAST = itemgetter(1)


def union(*sets: Spans) -> Spans:
    joined: list[Span] = []
    spans: list[Span] = []
    for each in sets:
        spans += each
    spans.sort()
    for span in spans:
        first, last = span
        if first > last:
            continue
        if not joined or first > joined[-1][1] + 1:
            joined.append(span)
        elif last > joined[-1][1]:
            joined[-1] = joined[-1][0], last
    return tuple(joined)


def without(spans: Spans, holes: Spans) -> Spans:
    left: list[Span] = []
    for first, last in spans:
        index = bisect_left(holes, first, key=_LAST)
        while index < len(holes) and (hole := holes[index])[0] <= last:
            if first < hole[0]:
                left.append((first, hole[0] - 1))
            first, index = hole[1] + 1, index + 1
        if first <= last:
            left.append((first, last))
    return tuple(left)


def common(spans: Spans, others: Spans) -> Spans:
    return without(spans, without(spans, others))


class Within(Grid):
    """The points of a grid that lie in a set."""

    def __init__(self, grid: Grid, spans: Spans) -> None:
        self._grid, self._spans = grid, spans

    def after(self, time: int, /) -> int | None:
        spans = self._spans
        while (index := bisect_right(spans, time, key=_LAST)) < len(spans):
            first, last = spans[index]
            found = self._grid.after(max(time, first - 1))
            if found is None or found <= last:
                return found
            time = found - 1
        return None

    def time_after(self, time: int, /) -> int:
        return self._grid.time_after(time)
