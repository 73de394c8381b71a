"""The train stage of a policy that was trained elsewhere."""

from guiderail.studies.excavation.learning.policy import Policy
from guiderail.studies.excavation.learning.policy_file import FILE
from guiderail.studies.excavation.learning.settings import Imported
from guiderail.study import Job


def run(job: Job[Imported]) -> None:
    Policy.load(job.files[job.settings.file]).save(job.out / FILE)
