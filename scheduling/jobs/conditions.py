"""What must still be so for a request to change a job or a target."""

from scheduling.jobs.job import Job
from scheduling.model.classes import dataclass
from scheduling.model.errors import PreconditionFailed


@dataclass(frozen=True)
class Conditions:
    """The If-Match and If-None-Match headers."""

    match: str | None = None
    none_match: str | None = None

    def check(self, job: Job | None) -> None:
        self.check_etag(job.etag if job else None, "job")

    def check_etag(self, etag: str | None, noun: str) -> None:
        if self.match is not None and not _names(self.match, etag):
            raise PreconditionFailed(f"The {noun} has changed since it was read, or does not exist. Read it again.")
        if self.none_match is not None and _names(self.none_match, etag):
            raise PreconditionFailed(f"A {noun} with this {'id' if noun == 'job' else 'name'} exists already.")


def _names(header: str, etag: str | None) -> bool:
    tags = {tag.strip().removeprefix("W/").strip('"') for tag in header.split(",")}
    return etag is not None and ("*" in tags or etag in tags)


class Outdated(Exception):
    """The definition that a request was read against has been replaced."""
