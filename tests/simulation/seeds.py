"""Which story a seed tells."""

from unittest.mock import patch

from scheduling.engine.waking import spares
from scheduling.testing import virtual_time
from tests.simulation.calendars import CalendarStory
from tests.simulation.cloud import Cloud
from tests.simulation.crowds import CrowdStory
from tests.simulation.deployments import DeploymentStory
from tests.simulation.flows import FlowStory
from tests.simulation.limits import LimitStory
from tests.simulation.operating import OperatingStory
from tests.simulation.queues import QueueStory
from tests.simulation.repeats import RepeatStory
from tests.simulation.restarts import RestartStory
from tests.simulation.scenario import Report, Story
from tests.simulation.targets import TargetStory

# By the seed's last digit.
STORIES = {2: RestartStory, 4: DeploymentStory, 7: LimitStory, 9: OperatingStory} | dict.fromkeys(
    (1, 3, 6, 8), CalendarStory
)


def simulate(seed):
    usual = TargetStory if seed % 20 in (10, 13) else STORIES.get(seed % 10, Story)
    usual = FlowStory if seed % 20 in (8, 16) else usual
    usual = QueueStory if seed % 20 == 15 else usual
    usual = RepeatStory if seed % 20 == 11 else usual
    story = (CrowdStory if seed % 50 == 25 else usual)(seed)
    batches = seed % 3 == 0  # A story has few jobs, so even one or two spares then make a bundle.
    fewest = (2 if seed % 9 else 1) if batches else spares.FEWEST
    turns = 1_000_000 if batches else 200_000  # With so many faults, each extra call makes more duplicates.
    try:
        with patch.object(Cloud, "batches", batches), patch.object(spares, "FEWEST", fewest):
            return virtual_time.run(story.tell(), most_turns=turns)
    except Exception as error:
        return Report([*story.watcher.violations, f"The story broke off: {error!r}"], {}, 0, 0)
