from types import SimpleNamespace

from guiderail.llm.client import Client
from guiderail.pipeline.plan.config import load_experiment
from guiderail.pipeline.plan.planner import make_plan
from guiderail.pipeline.reads.watch import Watch
from guiderail.pipeline.runs import Runs


def test_a_stored_run_is_kept_until_one_of_its_own_inputs_changes(here, tmp_path_factory):
    plan = make_plan(load_experiment("smoke"))
    node = plan.nodes["say_select/train/scrambled"]
    ((name, parent),) = node.needs.items()

    def trained(**files):
        outputs = {f"{parent}/{folder}/file": content for folder, content in files.items()}
        parents, seeds = {name: SimpleNamespace(outputs=outputs)}, []
        out = tmp_path_factory.mktemp("out")
        watch = Watch(plan.folders, plan.experiment)
        runs = Runs(plan, node, parents, out, lambda journal: Client(None, journal), watch)
        runs.each_seed(lambda run: seeds.append(run.seed))
        return seeds

    assert trained(seed_0="a", seed_1="b", seed_2="c") == [0, 1, 2]
    assert trained(seed_0="a", seed_1="new", seed_2="c", seed_3="d") == [1]
    # One seed's warm start or policy, which the others share.
    assert trained(seed_0="a") == [1, 2]
    assert trained(seed_0="new") == [0, 1, 2]
    assert trained(seed_0="new") == []
