import json

import pytest

from guiderail.errors import GuiderailError
from guiderail.pipeline.plan.config import chosen_experiment, load_experiment
from guiderail.pipeline.plan.planner import make_plan

FILE = "config/experiments/mine.yaml"


def plan(project, text):
    project.experiment(text)
    return make_plan(load_experiment("mine"))


def study(keys):
    return f"extends: smoke\nstudies:\n  say_select:\n    {keys}\n"


def top(keys):
    return f"extends: smoke\n{keys}\n"


def refusal(project, text):
    with pytest.raises(GuiderailError) as raised:
        plan(project, text)
    return str(raised.value)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("epsiodes: 5", "epsiodes: unknown key; did you mean 'episodes'?"),
        ("episodes: many", "episodes: should be a whole number, but is 'many'"),
        ("episodes: 2.5", "episodes: should be a whole number, but is 2.5"),
        ("episodes: true", "episodes: true and false make no sense here"),
        ("episodes:", "episodes: should be a whole number, but is empty"),
        ("episodes: 0", "episodes: should be greater than or equal to 1, but is 0"),
        ("episodes: .nan", "episodes: should be a finite number"),
        ("episodes: 2000000000", "episodes: needs over 100,000 tests"),
        ("learner: {lr: .nan}", "learner.lr: should be a finite number"),
        ("learner: {lr: '0,02'}", "learner.lr: should be a number, but is '0,02'"),
        ("learner: 3", "learner: should be keys with values"),
        ("learner: {batch: 2000}", "learner: `buffer` should hold more"),
        ("seeds: [1, 2, 1]", "seeds: seed 1 is repeated"),
        ("seeds: []", "seeds: needs at least 1"),
        ("seeds: 0", "seeds: should be a count from 1"),
        ("seeds: 1, 2", "seeds: should be a count, a list"),
        ("seeds: [1, true]", "seeds[1]: should be a whole number"),
        ("seeds: [-1]", "seeds[0]: should be greater than or equal to 0"),
        ("prompt: prompts/none.txt", "prompt: there is no file 'prompts/none.txt'"),
        ("arms: {../up: {guide: none}}", "arms.../up: '../up' is not safe as a file name"),
        ("arms: {a b: {guide: none}}", "arms.a b: 'a b' is not safe as a file name"),
        ("arms: {x: {guide: oracle}}", "arms.x.guide: should be 'none', 'scripted'"),
        ("arms: {x: {lambda: 1}}", "arms.x.guide: is missing"),
        ("arms: {x: {guide: file}}", "arms.x.file: `guide: file` and `file` go together"),
        ("arms: {scrambeld: null}", "arms.scrambeld: there is none to remove; did you mean"),
        ("arms: {scrambled: {lambda: 1}}", "arms.scrambled.lambda: a scrambled arm takes this"),
        ("arms: {unguided: {lambda: 1}}", "arms.unguided.lambda: an unguided arm has no prior"),
        ("arms: {model: {model: claude}}", "arms.model.model: 'claude' is not in config/models"),
        ("arms: {model: {model: xai/grok}}", "arms.model.model: 'xai/grok' has no price"),
        ("figures: {curves: {}}", "figures.curves: unknown figure"),
        ("figures: {listener_policy: {arms: [x]}}", "figures.listener_policy.arms: there is no"),
        ("figures: {listener_policy: {font: Nope}}", "figures.listener_policy.font: no font"),
        ("figures: {listener_policy: {size: 5}}", "figures.listener_policy.size: should be a list"),
    ],
)
def test_a_studys_fault_names_the_file_the_line_and_the_key(here, keys, message):
    assert refusal(here, study(keys)).startswith(f"{FILE}, line 4: studies.say_select.{message}")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("extends: laptop", "extends: is repeated (first on line 1)"),
        ("studies: {hanoi: {}}", "studies.hanoi: unknown study"),
        ("studies: [say_select]", "studies: should be keys with values"),
        ("budget_usd: 0", "budget_usd: should be greater than 0"),
        ("budget_usd: .nan", "budget_usd: should be a finite number"),
        ("budget_usd: $5", "budget_usd: should be a number, but is '$5'"),
        ("resources: {trian: {minutes: 1}}", "resources.trian: is no kind, study or stage"),
        ("resources: {train: {minutes: 0}}", "resources.train.minutes: should be greater"),
        ("model: embedded/a/b", "model: 'embedded/a/b' needs a `revision`"),
        ("model: [o3, o3]", "model[1]: two models are called 'o3'"),
        ("model: {name: o3, api_key: secret}", "model.api_key: unknown key"),
        ("model: {name: o3, key_variable: sk-secret}", "model.key_variable: should name"),
        ("model: {name: o3, api_base: 'http://u:secret@h'}", "model.api_base: must hold no"),
        ("model: {name: o3, options: {fallbacks: [a]}}", "model.options.fallbacks: cannot be"),
        ("model: !!python/name:os.system x", "model: the tag python/name:os.system is not"),
        ("\tmodel: o3", "found character '\\t' that cannot start any token; indent with spaces"),
    ],
)
def test_an_experiments_fault_names_the_file_the_line_and_the_key(here, keys, message):
    found = refusal(here, top(keys))
    assert found.startswith(f"{FILE}, line 2: {message}")
    assert "secret" not in found


@pytest.mark.parametrize("name", ["a;touch b", "$(id)", "a`id`", "<b>a", "[a](b)", "-a", "a\n"])
def test_names_that_reach_commands_and_cards_hold_no_markup(here, name):
    here.write(f"config/experiments/{name}.yaml", "extends: smoke")
    here.experiment(json.dumps({"studies": {"say_select": {"arms": {name: {"guide": "none"}}}}}))
    for experiment in (name, "mine"):
        with pytest.raises(GuiderailError, match="is not safe as a file name"):
            load_experiment(experiment)


def test_a_hosted_model_is_refused_until_it_has_a_budget(here):
    assert f"{FILE}, line 1: budget_usd: is missing" in refusal(here, top("model: gpt-4o"))
    assert plan(here, top("model: gpt-4o\nbudget_usd: 1")).asking.budget_usd == 1
    assert plan(here, top("model: gpt-4o\noffline: true")).asking.offline


def test_a_fault_is_laid_at_the_file_that_holds_it(here):
    here.replace("config/studies/say_select.yaml", "epsilon: 0.15", "epsilon: 15")
    assert refusal(here, top("")).startswith("config/studies/say_select.yaml, line 5: ")
    assert refusal(here, study("learner: {epsilon: 16}")).startswith(f"{FILE}, line 4: ")


def test_extends_may_not_loop_or_dangle(here):
    here.write("config/experiments/other.yaml", "extends: mine")
    message = "config/experiments/other.yaml: extends: goes round in a loop: mine -> other -> mine"
    assert refusal(here, "extends: other") == message
    assert "did you mean 'laptop'" in refusal(here, "extends: labtop")
    here.write("config/config.yaml", "experiment: nope")
    with pytest.raises(
        GuiderailError, match=r"config/config\.yaml, line 1: experiment: there is no"
    ):
        chosen_experiment()


@pytest.mark.parametrize(
    ("prompt", "message"),
    [
        ("", "the prompt is empty"),
        ("Pick {{ numbr }}", "'numbr' is undefined; this prompt can use number"),
        ("Pick\n{{ number", "p.txt, line 2: "),
        ("Pick one", "never uses {{ number }}"),
        ("{{ number.__class__ }}", "unsafe"),
    ],
)
def test_a_faulty_prompt_stops_the_plan(here, prompt, message):
    here.write("p.txt", prompt)
    found = refusal(here, study("prompt: p.txt"))
    assert found.startswith(f"{FILE}, line 4: studies.say_select.prompt: p.txt")
    assert message in found


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: " + "[" * 50_000, "nested deeper"),
        ("a: &a [*a]", "nested deeper"),
        ("a: &a {<<: *a}", "nested deeper"),
        (
            "k0: &k0 [1]\n"
            + "".join(f"k{i + 1}: &k{i + 1} [{f'*k{i}, ' * 9}]\n" for i in range(9)),
            "expands",
        ),
        ("#" * 300_000, "larger than the limit"),
        (study("{seeds: 10000, seeds_per_job: 1}"), "over 20,000 stages"),
    ],
    ids=["deep", "loop", "merge loop", "aliases", "large", "jobs"],
)
def test_limits(here, text, message):
    assert message in refusal(here, text)


def test_yaml_means_what_people_expect(here):
    nodes = plan(
        here,
        """
        Extends: smoke
        Offline: yes
        Studies:
          Say_Select:
            Episodes: 1e3
            Learner: {LR: 3e-4}
            arms:
              off: {guide: None}
              007: {guide: scripted, lambda: .5}
              scrambled:
        """,
    ).nodes
    settings = nodes["say_select/train/off"].recipe.settings
    assert (settings["episodes"], settings["learner"]["lr"]) == (1000, 0.0003)
    assert settings["learner"]["batch"] == 64
    assert nodes["say_select/train/007"].recipe.settings["strength"] == 0.5
    assert "say_select/train/scrambled" in nodes


def test_a_file_saved_on_windows_gives_the_same_plan(here):
    clean = plan(here, study("episodes: 7"))
    (here / FILE).write_bytes(b"\xef\xbb\xbf" + study("episodes: 7").replace("\n", "\r\n").encode())
    assert make_plan(load_experiment("mine")) == clean


def test_each_listed_model_gets_an_arm_and_a_scrambled_twin(here):
    nodes = plan(here, top("model: [gpt-4.1, ollama_chat/qwen3:8b]\nbudget_usd: 1")).nodes
    assert nodes["say_select/guidance/model_gpt-4.1"].model.id == "openai/gpt-4.1"
    twin = nodes["say_select/guidance/scrambled_qwen3-8b"]
    assert twin.needs == {"model": "say_select/guidance/model_qwen3-8b"}
    comparisons = nodes["say_select/summary"].recipe.settings["comparisons"]
    assert {(c["arm"], c["baseline"]) for c in comparisons if c["primary"]} == {
        (f"model_{name}", baseline)
        for name in ("gpt-4.1", "qwen3-8b")
        for baseline in ("unguided", f"blind_{name}", f"scrambled_{name}")
    }


def test_a_scrambled_arm_keeps_its_model_arms_strength(here):
    nodes = plan(here, study("arms: {model: {lambda: 0.1}}")).nodes
    assert nodes["say_select/train/scrambled"].recipe.settings["strength"] == 0.1


def test_resources_go_from_the_general_to_the_particular(here):
    keys = "resources: {train: {minutes: 5, gpus: 1}, say_select/train/model: {minutes: 9}}"
    nodes = plan(here, top(keys) + "studies: {say_select: {seeds_per_job: 1}}").nodes
    model, other = (
        nodes[f"say_select/train/{arm}.seed1"].resources for arm in ("model", "scripted")
    )
    assert (model.minutes, model.gpus, model.memory_mb, other.minutes) == (9, 1, 1500, 5)
    assert nodes["say_select/guidance/model"].resources.memory_mb == 4500


def test_how_a_model_is_reached_is_no_stages_setting(here):
    def lineages(port, more):
        price = f"price: {{input: {port}, output: 1}}"
        model = f"model: {{name: gpt-4o, api_base: 'http://127.0.0.1:{port}', {price}}}"
        return [node.lineage for node in plan(here, top(f"{model}\n{more}")).nodes.values()]

    assert lineages(1, "budget_usd: 1") == lineages(2, "offline: true\nconcurrency: 9\nrelay: true")


def test_only_a_stage_with_gpus_asks_for_their_type(here):
    resources = "resources: {default: {gpu_model: a100}, train: {gpus: 1}}"
    nodes = plan(here, f"extends: smoke\n{resources}").nodes
    assert nodes["say_select/train/model"].resources.gpu_model == "a100"
    assert nodes["report"].resources.gpu_model is None
