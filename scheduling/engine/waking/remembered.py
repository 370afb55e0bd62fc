"""The jobs that ran last in this process. A job's next wake-up need not read its row, if it comes here again."""

from collections import OrderedDict

from scheduling.engine.kinds import JobRow
from scheduling.engine.reminders import Reminder, Stored, hidden_seconds
from scheduling.jobs.job import Job
from scheduling.storage.interface import Record

MOST_BYTES, LARGEST = 20 << 20, 16 << 10  # enough for ten thousand small jobs
MOST_PARSED, LARGEST_PARSED = 500, 4 << 10  # the latest are kept parsed too, which takes ten times the memory


def _size(record: Record) -> int:
    return 700 + sum(map(len, record.blobs.values()))


class Remembered:
    def __init__(self) -> None:
        self._records, self._size = OrderedDict[str, Record](), 0
        self._parsed = OrderedDict[str, Stored[Job]]()

    def keep(self, row: JobRow) -> None:
        self._take(job_id := row.key.partition)
        if not (row.job and row.stored.due and row.is_known and (size := _size(record := row.record())) <= LARGEST):
            return
        self._records[job_id] = record
        self._size += size
        while self._size > MOST_BYTES:
            self._take(next(iter(self._records)))
        if size <= LARGEST_PARSED:
            self._parsed[job_id] = row.stored
            if len(self._parsed) > MOST_PARSED:
                self._parsed.popitem(last=False)

    def recall(self, row: JobRow, reminder: Reminder) -> bool:
        """Whether the row needs no read. A write must follow at once, since only that shows if it has changed."""
        record, parsed = self._take(row.key.partition)
        if record and row.is_new:
            row.take(record, parsed)
        if not (row.is_known and row.job and row.stored.due and row.stored.token == reminder.token):
            return False
        return not hidden_seconds(row.stored.due, row.world.clock.now())

    def _take(self, job_id: str) -> tuple[Record | None, Stored[Job] | None]:
        if record := self._records.pop(job_id, None):
            self._size -= _size(record)
        return record, self._parsed.pop(job_id, None)
