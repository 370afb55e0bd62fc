"""Where each action stands among the others, at any depth."""

from collections.abc import Mapping
from dataclasses import field

from scheduling.actions.base import Action
from scheduling.model.classes import dataclass
from scheduling.model.errors import InvalidInput
from scheduling.model.paths import Path, shown_path

MAX_ACTIONS = 500
MAX_NESTING = 8


@dataclass(slots=True)
class Place:
    action: Action
    path: Path  # in the document
    parent: str | None
    loops: tuple[str, ...]  # around it, from the outermost
    blocks: tuple[Mapping[str, Action], ...] = ()
    within: list[str] = field(default_factory=list)  # the actions in it, at any depth

    @property
    def branches(self) -> tuple[str, ...]:
        return self.action.branches

    @property
    def is_loop(self) -> bool:
        return self.action.is_loop


def outline_of(actions: Mapping[str, Action]) -> dict[str, Place]:
    """Each action by its name. It comes after its container, and after those that it waits for."""
    places: dict[str, Place] = {}
    _add(places, set(), actions, ("actions",), ())
    return places


def _add(
    places: dict[str, Place], taken: set[str], block: Mapping[str, Action], path: Path, around: tuple[str, ...]
) -> None:
    loops = tuple(each for each in around if places[each].is_loop)
    for name, action in block.items():
        where = *path, name
        if name.lower() in taken:
            raise InvalidInput(shown_path(where), "Another action of the job has this name. Rename one.")
        if len(around) > MAX_NESTING:
            raise InvalidInput(shown_path(where), f"Actions can be nested at most {MAX_NESTING} deep.")
        if len(places) == MAX_ACTIONS:
            raise InvalidInput(
                "actions", f"It has too many entries. Use at most {MAX_ACTIONS}, counting nested actions too."
            )
        taken.add(name.lower())
        places[name] = Place(action, where, around[-1] if around else None, loops, tuple(action.blocks.values()))
        for outer in around:
            places[outer].within.append(name)
        for below, inner in action.blocks.items():
            _add(places, taken, inner, (*where, *below), (*around, name))


def ancestors(outline: Mapping[str, Place]) -> dict[str, set[str]]:
    """For each action, all that have ended before it starts."""
    before: dict[str, set[str]] = {}
    for name, place in outline.items():
        before[name] = set(before[place.parent]) if place.parent else set()
        for earlier in place.action.run_after:
            before[name].update([earlier], outline[earlier].within, before[earlier])
    return before
