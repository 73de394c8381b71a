"""Our words and rule for MiniGrid, against the real package."""

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from minigrid.core import constants
from minigrid.core.actions import Actions

from guiderail.envs import minigrid
from guiderail.envs.adapters.random_play import random_play
from guiderail.experiment.episodes import play_episodes
from support.toys import toy


def test_our_codes_are_minigrids():
    ours = minigrid.KINDS, minigrid.COLOURS, minigrid.STATES
    theirs = constants.OBJECT_TO_IDX, constants.COLOR_TO_IDX, constants.STATE_TO_IDX
    assert [{name: at for at, name in enumerate(names)} for names in ours] == list(theirs)
    assert len(minigrid.ACTIONS) == len(Actions)


def test_a_description_tells_the_mission_the_load_and_where_things_lie():
    image = np.ones((7, 7, 3), np.uint8) * np.uint8([1, 0, 0])
    image[3, 6], image[3, 5], image[1, 6], image[5, 2] = (5, 4, 0), (4, 4, 2), (6, 0, 0), (6, 2, 0)
    assert minigrid.describe({"image": image, "mission": "go to the blue ball"}) == (
        "Your mission: go to the blue ball. You carry a yellow key. Right in front of you is a "
        "locked yellow door. You see a blue ball ahead and to your right."
    )


@pytest.mark.parametrize(
    "id",
    [
        *("MiniGrid-DoorKey-5x5-v0", "MiniGrid-Empty-8x8-v0", "MiniGrid-Fetch-5x5-N2-v0"),
        *("MiniGrid-GoToDoor-5x5-v0", "MiniGrid-LavaGapS5-v0", "BabyAI-GoToLocalS5N2-v0"),
    ],
)
def test_the_rule_alone_solves_small_tasks(id):
    def obey(carry, step):
        assert all(obs["mission"] in minigrid.describe(obs) for obs in step.obs)
        return carry, np.array([minigrid.ACTIONS.index(minigrid.rule(obs)) for obs in step.obs])

    task = toy(f"minigrid:{id}", minigrid.ACTIONS, samples=1)
    assert (play_episodes(task, obey, 30, seed=0)["return"] > 0).mean() >= 0.8


@pytest.mark.parametrize("id", ["MiniGrid-DoorKey-5x5-v0", "MiniGrid-Dynamic-Obstacles-5x5-v0"])
def test_a_memoised_room_gives_the_same_episodes(id):
    plain, quick = gymnasium.make(f"minigrid:{id}"), minigrid.memoised(id)
    plain.action_space.seed(0)
    for seed in range(4):
        assert data_equivalence(plain.reset(seed=seed), quick.reset(seed=seed), exact=True)
        ended = False
        while not ended:
            action = plain.action_space.sample()
            step = plain.step(action)
            assert data_equivalence(step, quick.step(action), exact=True)
            ended = step[2] or step[3]


def room(mission, **things):
    """Red things by their kind, each at so many cells to the right and ahead."""
    image = np.ones((7, 7, 3), np.uint8) * np.uint8([1, 0, 0])
    for kind, places in things.items():
        for right, ahead in places:
            image[3 + right, 6 - ahead] = minigrid.KINDS.index(kind), 0, 0
    return {"image": image, "mission": mission}


def test_an_object_is_anything_that_can_be_carried():
    obs = room("pick up the red object", key=[(0, 2)], door=[(1, 0)])
    assert "You see a red key straight ahead." in minigrid.describe(obs)
    assert minigrid.rule(obs) == "move forward"


@pytest.mark.parametrize(
    ("location", "start", "where", "action"),
    [
        ("on your left", None, "to your left", "turn left"),
        ("on your right", (0, 0, 0), "to your right", "turn right"),
        ("on your left", (0, 0, 2), "to your right", "turn right"),
        ("behind you", (0, 0, 3), "to your left", "turn left"),
        ("in front of you", (0, 0, 3), "to your right", "turn right"),
        ("on your left", (-5, 0, 0), "to your right", "turn right"),  # both are, and it is nearer
    ],
)
def test_a_location_is_meant_from_where_the_agent_began(location, start, where, action):
    obs = room(f"pick up the ball {location}", ball=[(1, 0), (-3, 0)])
    info = {"from_start": start} if start else None
    assert minigrid.describe(obs, info).endswith(f"You see a red ball {where}.")
    assert minigrid.rule(obs, info) == action


def test_in_a_run_the_words_know_which_things_babyai_means():
    made, targets, origins, found = [], set(), {}, []

    def make():
        made.append(gymnasium.make("minigrid:BabyAI-PickupLoc-v0"))
        return made[-1]

    def check(step):
        level, view = made[-1].unwrapped, minigrid.View.of(step.obs[0])
        (phrase,) = minigrid.NAMED.findall(view.mission)
        if step.first[0]:
            targets.clear()
            targets.update(tuple(place) for place in level.instrs.desc.obj_poss)
            origins.update({t: tuple(t.cur_pos) for t in level.grid.grid if t and t.can_pickup()})
        for right, ahead in view.places(*phrase[:2]):
            place = tuple(level.agent_pos + right * level.right_vec + ahead * level.dir_vec)
            if phrase[2] and origins[level.grid.get(*place)] == place:  # it was never moved
                named = view.named(*phrase, step.info[0]["from_start"])
                assert ((right, ahead) in named) == (place in targets)
                found.append(place)

    list(random_play(toy(make, minigrid.ACTIONS).env, 600, watch=check))
    assert len(found) > 20
