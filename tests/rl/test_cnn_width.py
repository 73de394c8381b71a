import pytest

from guiderail.envs import Task
from guiderail.experiment import PPO
from guiderail.rl.policy.actor_critic import NARROW_CNN, WIDE_CNN, Architecture


@pytest.mark.parametrize(
    ("environment", "cnn"),
    [("MiniGrid-DoorKey-5x5-v0", NARROW_CNN), ("BabyAI-GoToLocalS6N4-v0", WIDE_CNN)],
)
def test_a_mission_that_varies_gets_the_wide_cnn(environment, cnn):
    task = Task(environment=f"minigrid:{environment}", samples=500)
    sizes = task.env.encoder.size, len(task.env.names), None
    assert Architecture.of(PPO.usual(1).network, task.scales, *sizes).cnn == cnn
