"""A user's environment as the learner sees it, and what is said of one that breaks its contract."""

from itertools import islice

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium import spaces

from guiderail import GuiderailError
from guiderail.envs import CheckedEnv, make, random_steps
from guiderail.envs.adapters.contract import doubts
from guiderail.envs.adapters.inputs import Encoder
from guiderail.envs.adapters.reader import Reader
from guiderail.envs.adapters.spec import EnvSpec, Words
from guiderail.envs.adapters.user_code import giving
from support.toys import SIDES, Relay, Signs, checked


def opened(factory, actions=SIDES, **keys):
    """Call it inside `giving`, if copies are made later."""
    with giving({("environment", "__main__:make"): factory}):
        return CheckedEnv(EnvSpec(environment="__main__:make", actions=actions, **keys))


def test_plain_numbers_come_in_gymnasiums_order_on_the_host_and_under_jit():
    """Weights that an earlier release saved rely on that order."""
    inner = spaces.Tuple([spaces.MultiDiscrete([2, 3], start=[1, -1]), spaces.MultiBinary(2)])
    space = spaces.Dict(
        z=spaces.Box(-1, 1, (2, 3)), a=spaces.Discrete(3, start=-1), m=inner, seed=0
    )
    encode = Encoder(space, flatten=False)
    for observation in (space.sample() for _ in range(5)):
        expected = spaces.flatten(space, observation).astype(np.float32)
        assert (encode(observation) == expected).all()
        assert (jax.jit(lambda seen: encode(seen, jnp))(observation) == expected).all()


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
    assert encode.images == [image] * bool(image)
    assert encode(np.full(given, 7)).tolist() == [7] * encode.size


def test_flatten_reads_images_and_texts_as_the_first_release_did():
    space = spaces.Dict(
        a=spaces.Box(0, 9, (3, 20, 20)), b=spaces.Text(5), c=spaces.Discrete(2), seed=0
    )
    observation = space.sample()
    assert Encoder(space, flatten=True)(observation) == pytest.approx(
        spaces.flatten(space, observation)
    )


def test_channels_that_come_first_are_moved_last():
    image = np.random.default_rng(0).integers(255, size=(3, 20, 30))
    encoded = Encoder(spaces.Box(0, 255, image.shape), flatten=False)(image)
    assert (encoded.reshape(20, 30, 3) == np.moveaxis(image, 0, -1)).all()


def changed(**parts):
    return type("Changed", (Signs,), parts)


@pytest.mark.parametrize(
    ("factory", "message"),
    [
        (lambda: gymnasium.wrappers.NormalizeReward(Signs()), "wrapped in NormalizeReward"),
        (lambda: gymnasium.make_vec("CartPole-v1", 2), "should return one gymnasium.Env"),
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
        list(islice(random_steps(opened(factory)), 3))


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
    with giving({("environment", "__main__:make"): factory}):
        found = doubts(opened(factory))
    assert [doubt in text for text in found] == [True] * bool(doubt)


def test_a_function_that_gives_one_object_every_time_is_refused():
    env = Signs()
    with (
        giving({("environment", "__main__:make"): lambda: env}),
        pytest.raises(GuiderailError, match="same object twice"),
    ):
        doubts(opened(lambda: env))


def test_an_environment_may_edit_the_action_that_it_is_given():
    def step(self, action):
        action -= 1
        return 0, action[0], True, False, {}

    env = opened(changed(step=step, action_space=spaces.MultiDiscrete([3])), prototypes=([1], [2]))
    for episode in range(2):
        env.reset("train", 0, episode)
        env.step([np.array(1)])
        assert env.episode_return == 1


def test_agents_leave_one_by_one_and_the_return_is_their_mean():
    env, seen = checked("Relay"), []
    env.reset("test", 0, 0)
    while not env.over:
        env.step([np.array(agent.observation) for agent in env.agents])
        seen.append([(agent.reward, agent.active, agent.truncated) for agent in env.agents])
    gone = (0, False, False)
    assert seen == [
        [(1, False, False), (1, True, False)],
        [gone, (1, True, False)],
        [gone, (1, False, True)],
    ]
    assert (env.episode_return, env.agents[1].info) == (2, {"agent": "second"})


@pytest.mark.parametrize(
    "name", ["support.toys:PureSigns", "gymnax:CartPole-v1", "guiderail:say_select"]
)
def test_a_jax_environment_plays_the_same_episode_on_the_host_and_under_jit(name):
    actions = tuple("012345") if name == "guiderail:say_select" else SIDES
    env = CheckedEnv(EnvSpec(environment=name, actions=actions, max_episode_steps=5))
    env.reset("test", 0, 0)
    moment, step = (
        jax.jit(env.jitted.init)(jax.random.key(env.seed_of("test", 0, 0))),
        jax.jit(env.jitted.step),
    )
    while not env.over:
        env.step([np.array(1)])
        moment, (agent,) = step(moment, np.array([1])), env.agents
        assert moment.inputs[0] == pytest.approx(agent.inputs)
        assert (moment.legal[0] == agent.legal).all()
        assert (moment.active[0], moment.truncated[0]) == (agent.active, agent.truncated)
    assert (moment.steps, moment.episode_return) == (env.steps, env.episode_return)


def test_the_observation_at_a_time_limit_is_the_last_of_its_episode():
    *_, env = islice(random_steps(checked("PureSigns")), 4)
    assert (env.agents[0].truncated, env.agents[0].observation[1]) == (True, 3)


@pytest.mark.parametrize(
    ("describe", "text"),
    [
        (lambda seen: f"{seen}", "1"),
        (lambda seen, extra: f"{seen} {extra['sign']}", "1 right"),
        (lambda seen, *, info: info["sign"], "right"),
        (lambda seen, short=False, info=None: f"{short} {info['sign']}", "False right"),
        (lambda seen, short=False: f"{short}", "False"),
        (str, "1"),
    ],
)
def test_a_function_gets_the_info_if_it_takes_it(describe, text):
    with giving({("describe", "__main__:f"): describe}):
        reader = Reader(Words(describe="__main__:f", rule=None), SIDES)
    assert reader.read(1, {"sign": "right"}) == (text, ())


@pytest.mark.parametrize(
    ("situation", "message"),
    [
        (lambda seen: seen[0], "should return a whole number"),
        (lambda seen: int(seen[0]), "under `jit`"),
    ],
)
def test_a_situation_must_be_whole_numbers_under_jit(situation, message):
    words = Words(describe="__main__:f", rule=None, situation="__main__:f")
    with (
        giving({("describe", "__main__:f"): str, ("situation", "__main__:f"): situation}),
        pytest.raises(GuiderailError, match=message),
    ):
        Reader(words, SIDES).read(np.ones(2), {})
