"""Which story a seed tells."""

from scheduling.testing import virtual_time
from tests.simulation.calendars import CalendarStory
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
    try:
        return virtual_time.run(story.tell(), most_turns=500_000)
    except Exception as error:
        return Report([*story.watcher.violations, f"The story broke off: {error!r}"], {}, 0, 0)
