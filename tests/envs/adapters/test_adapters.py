"""A user's environment as the learner sees it, and what is said of one that breaks its contract."""

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium import spaces

from guiderail import GuiderailError
from guiderail.envs import make
from guiderail.envs.adapters.backends import jax_batch
from guiderail.envs.adapters.contract import doubts
from guiderail.envs.adapters.inputs import Encoder
from guiderail.envs.adapters.random_play import random_play
from support.given import always, jitted_steps, played, transitions
from support.toys import SIDES, PureSigns, Relay, Signs, toy


@pytest.fixture
def _brief_trials():
    """Here they have their full length."""


def test_plain_numbers_come_in_gymnasiums_order_on_the_host_and_under_jit():
    """Weights that an earlier release saved rely on that order."""
    inner = spaces.Tuple([spaces.MultiDiscrete([2, 3], start=[1, -1]), spaces.MultiBinary(2)])
    space = spaces.Dict(
        z=spaces.Box(-1, 1, (2, 3)), a=spaces.Discrete(3, start=-1), m=inner, seed=0
    )
    encode = Encoder(space, flatten=False)
    obs = [space.sample() for _ in range(5)]
    expected = np.float32([spaces.flatten(space, one) for one in obs])
    assert (encode(obs) == expected).all()
    stacked = jax.tree.map(lambda *leaves: np.stack(leaves), *obs)
    assert (jax.jit(lambda obs: encode(obs, None, jnp))(stacked) == expected).all()


@pytest.mark.parametrize(
    ("given", "image"),
    [
        ((96, 96, 3), (96, 96, 3)),
        ((4, 84, 84), (84, 84, 4)),
        ((84, 84), (84, 84, 1)),
        ((4, 20, 30, 3), (20, 30, 12)),
        ((7, 7, 20), (7, 7, 20)),
        ((210, 160, 3), (105, 80, 3)),
        ((401, 600, 3), (81, 120, 3)),
        ((5, 5), None),
    ],
)
def test_an_image_is_known_by_its_shape_and_a_large_one_is_shrunk(given, image):
    encode = Encoder(spaces.Box(0, 255, given, np.uint8), flatten=False)
    assert encode.images == ([image] if image else [])
    assert encode([np.full(given, 7)]).tolist() == [[7] * encode.size]


def test_flatten_reads_images_and_texts_as_the_first_release_did():
    space = spaces.Dict(
        a=spaces.Box(0, 9, (3, 20, 20)), b=spaces.Text(5), c=spaces.Discrete(2), seed=0
    )
    observation = space.sample()
    assert Encoder(space, flatten=True)([observation])[0] == pytest.approx(
        spaces.flatten(space, observation)
    )


def test_channels_that_come_first_are_moved_last():
    image = np.random.default_rng(0).integers(255, size=(3, 20, 30))
    encoded = Encoder(spaces.Box(0, 255, image.shape), flatten=False)([image])
    assert (encoded.reshape(20, 30, 3) == np.moveaxis(image, 0, -1)).all()


def changed(**parts):
    return type("Changed", (Signs,), parts)


@pytest.mark.parametrize(
    ("factory", "message"),
    [
        (lambda: gymnasium.wrappers.NormalizeReward(Signs()), "wrapped in NormalizeReward"),
        (lambda: make("say_select"), "its agents take turns"),
        (lambda: Relay(sizes=(2, 3)), r"Discrete\(2\) for first and Discrete\(3\) for second"),
        (changed(seen=lambda _: (-1, {})), r"gave -1, which is not in Discrete\(2\)"),
        (changed(step=lambda *_: (0, [1, 2], False, False, {})), "one number as the reward"),
        (changed(step=lambda *_: (0, 1, False, False, None)), "step should return"),
        (lambda: None, "not None"),
    ],
)
def test_what_cannot_be_trained_on_is_refused_with_its_cause(factory, message):
    with pytest.raises(GuiderailError, match=message):
        list(random_play(toy(factory).env, 3))


def test_a_space_that_no_network_takes_is_refused():
    with pytest.raises(GuiderailError, match=r"hold Sequence.*only numbers, images and texts"):
        Encoder(spaces.Dict(items=spaces.Sequence(spaces.Discrete(2))), flatten=False)


def _global_chance(self):
    self.sign = np.random.randint(2)
    return self.sign, {}


def _counting(self):
    self.calls = getattr(self, "calls", 0) + 1
    self.sign = int(self.calls > 150)
    return self.sign, {}


def _seeding_the_class(self, *, seed=None, options=None):
    type(self).np_random, self.steps = np.random.default_rng(seed), 0
    return self.seen()


def _wordy():
    env = Signs("text")
    env.show = lambda _: "and on " * 40
    return env


def _outside():
    env = Signs("loose")
    env.observation_space = spaces.Box(0, 1, (1,))
    return env


@pytest.mark.parametrize(
    ("factory", "doubt"),
    [
        (Signs, None),
        (Relay, None),
        (changed(seen=_global_chance), "The same seed and actions gave two different episodes"),
        (changed(seen=_counting), "`reset` leaves some state behind"),
        (
            changed(reset=_seeding_the_class, step=lambda s, _: (s.seen()[0], 0, 0, 0, {})),
            "share state",
        ),
        (_outside, "holds 500"),
        (_wordy, "only the first 64 words"),
    ],
)
def test_a_broken_contract_is_named(factory, doubt):
    found = doubts(toy(factory).env)
    assert [doubt in text for text in found] == ([True] if doubt else [])


def test_a_function_that_gives_one_object_every_time_is_refused():
    env = Signs()
    with pytest.raises(GuiderailError, match="same object twice"):
        doubts(toy(lambda: env).env)


def test_an_environment_may_edit_the_action_that_it_is_given():
    def step(self, action):
        action -= 1
        return 0, action[0], True, False, {}

    environment = changed(step=step, action_space=spaces.MultiDiscrete([3]))
    task = toy(environment, actions={"left": [1], "right": [2]})
    assert played(task, action=1)["return"].tolist() == [1, 1]


def test_agents_leave_one_by_one_and_the_return_is_their_mean():
    def obey(carry, step):
        return carry, np.array(step.obs)

    steps = [one.next_step for one in transitions(toy(Relay), obey)]
    outcomes = [list(zip(s.reward, s.active, s.truncated, strict=True)) for s in steps]
    gone = (0, False, False)
    assert outcomes == [
        [(1, False, False), (1, True, False)],
        [gone, (1, True, False)],
        [gone, (1, False, True)],
    ]
    assert (steps[-1].score.tolist(), steps[-1].info[1]) == ([2, 2], {"agent": "second"})


@pytest.mark.parametrize("name", [PureSigns, "gymnax:CartPole-v1", "guiderail:say_select"])
def test_a_jax_environment_plays_the_same_episode_on_the_host_and_under_jit(name, monkeypatch):
    actions = tuple("012345") if name == "guiderail:say_select" else SIDES
    task = toy(name, actions, max_episode_steps=5)
    jitted = jitted_steps(task, 1)
    # The scan folds an episode's number into its key. Here the host is given that same key.
    key = jax.random.fold_in(jax.random.key(task.env.seed_of("train", 0, 0)), 0)

    def reset_by_key(env, now, due, seeds):
        return jax_batch._reset_where(env, now, jnp.asarray(due), lambda _: key)

    monkeypatch.setattr(jax_batch, "_reset_by_seed", jax.jit(reset_by_key, static_argnums=0))
    hosts = transitions(task, always(1))
    for host, step in zip([hosts[0].step, *(one.next_step for one in hosts)], jitted, strict=True):
        assert step.inputs == pytest.approx(host.inputs)
        for field in ("legal", "active", "terminated", "truncated", "time", "score"):
            assert getattr(step, field).tolist() == getattr(host, field).tolist(), field


def test_the_observation_at_a_time_limit_is_the_last_of_its_episode():
    task = toy(PureSigns)
    for last in (transitions(task, always(0))[-1].next_step, jitted_steps(task, 0)[-1]):
        assert (last.truncated[0], last.obs[0][1]) == (True, 3)


@pytest.mark.parametrize(
    ("describe", "text"),
    [
        (lambda obs: f"{obs}", "1"),
        (lambda obs, extra: f"{obs} {extra['sign']}", "1 right"),
        (lambda obs, *, info: info["sign"], "right"),
        (lambda obs, short=False, info=None: f"{short} {info['sign']}", "False right"),
        (lambda obs, short=False: f"{short}", "False"),
        (str, "1"),
    ],
)
def test_a_function_gets_the_info_if_it_takes_it(describe, text):
    assert toy(Signs, describe=describe).reader.read(1, {"sign": "right"}) == (text, ())


@pytest.mark.parametrize(
    ("situation", "message"),
    [
        (lambda obs: obs[0], "should return a whole number"),
        (lambda obs: int(obs[0]), "under `jit`"),
    ],
)
def test_a_situation_must_be_whole_numbers_under_jit(situation, message):
    with pytest.raises(GuiderailError, match=message):
        toy(PureSigns, describe=str, situation=situation).reader.read(np.ones(2), {})
