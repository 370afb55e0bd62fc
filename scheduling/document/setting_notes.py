"""What this deployment's settings will stop a job from doing, and what its author may not have meant.

These are notes and not refusals, because a job may be saved before its settings are made.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache

from scheduling.document.checks import body_notes
from scheduling.document.definition import Definition
from scheduling.document.references import References, steps_of, texts_in
from scheduling.expressions.inspection import calls_in
from scheduling.outbound.guard import Guard
from scheduling.outbound.parts import read_url
from scheduling.settings import read_secrets

MOST_NOTES = 10


def setting_notes(definition: Definition, environ: Mapping[str, str]) -> list[str]:
    return list(
        dict.fromkeys(
            [*body_notes(definition), *_refused_hosts(definition, environ), *_unset_secrets(definition, environ)]
        )
    )[:MOST_NOTES]


def target_notes(origin: str, document: object, environ: Mapping[str, str]) -> list[str]:
    why = _refusal(Guard.read(environ), origin)
    return [*([f"Calls to {origin} will fail: {why}"] if why else []), *_unset_in(document, environ)][:MOST_NOTES]


@lru_cache(maxsize=64)  # many jobs call the same few hosts
def _refusal(guard: Guard, origin: str) -> str | None:
    with suppress(ValueError):  # it is computed when the job runs
        return guard.known_refusal(read_url(origin).url.raw_host or "")
    return None


def _refused_hosts(definition: Definition, environ: Mapping[str, str]) -> Iterator[str]:
    guard, references, refusals = Guard.read(environ), References(definition.clean), {}
    for step, kind in steps_of(definition.clean):
        for origin in references.origins(step, kind.holds):
            if why := _refusal(guard, origin):
                refusals[origin] = why
    if refusals:
        shown = References(masked := definition.masked())
        readable = {origin for step, kind in steps_of(masked) for origin in shown.origins(step, kind.holds)}
        for origin, why in refusals.items():
            yield f"Calls to {origin if origin in readable else 'a host that is a secret'} will fail: {why}"


def _unset_secrets(definition: Definition, environ: Mapping[str, str]) -> Iterator[str]:
    if b"TICKLESS_SECRET_" in definition.encode():
        yield from _unset_in([definition.clean["trigger"], definition.clean.get("actions")], environ)


def _unset_in(inputs: object, environ: Mapping[str, str]) -> Iterator[str]:
    secrets = read_secrets(environ)
    for name in sorted({name for text in texts_in(inputs) for name, _ in calls_in(text, "appsetting")}):
        if name.upper() not in secrets:
            yield f"The app setting {name} is not set, or its Key Vault reference is unresolved. Reading it will fail."
