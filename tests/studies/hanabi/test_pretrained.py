import io
import itertools
import os
import pickle
import pprint
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import jax
import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

from guiderail.envs.hanabi import observation
from guiderail.envs.hanabi.rules import MOVER, WAITER
from guiderail.envs.hanabi.variants import VARIANTS
from guiderail.errors import GuiderailError
from guiderail.pipeline.plan.config import load_experiment
from guiderail.pipeline.plan.planner import make_plan
from guiderail.studies.hanabi.commands.players import instruction_of, named_players
from guiderail.studies.hanabi.evaluation import matches
from guiderail.studies.hanabi.evaluation.partner import Partner
from guiderail.studies.hanabi.guidance import prior_file
from guiderail.studies.hanabi.guidance import stage as guides
from guiderail.studies.hanabi.learning import games
from guiderail.studies.hanabi.learning.agents import load_agent
from guiderail.studies.hanabi.learning.header import read_header
from guiderail.studies.hanabi.learning.pretrained import archive
from guiderail.studies.hanabi.learning.pretrained.networks import imported
from guiderail.studies.hanabi.settings import Source
from support.project import Project

FULL = VARIANTS["full"]
RULE = guides.exact_rule(FULL, "rank")
Q = {"vdn": 0, "llm_prior": "a/prior.pkl", "pikl_lambda": 0.01, "pikl_beta": 2, "seed": None}


def stack(*sizes):
    pairs = ((nn.Linear(a, b), nn.ReLU()) for a, b in itertools.pairwise(sizes))
    return nn.Sequential(*(layer for pair in pairs for layer in pair))


def torch_agent(kind, width=512):
    inputs = {"priv_net": stack(658, width, width, width), "publ_net": stack(533, width)}
    layers = {"net": stack(658, width)} if kind == "plain" else inputs
    layers |= {"lstm": nn.LSTM(width, width, 2, batch_first=True)}
    layers |= {"fc_v": nn.Linear(width, 1), "fc_a": nn.Linear(width, 21)}
    return lively(layers | ({} if kind == "ppo" else {"pred_1st": nn.Linear(width, 15)}))


def torch_belief(width=512):
    layers = {"net": stack(658, width, width), "lstm": nn.LSTM(width, width, 2, batch_first=True)}
    layers["emb"] = nn.Linear(25, width // 8, bias=False)
    layers["auto_regress"] = nn.LSTM(width + width // 8, width, batch_first=True)
    return lively(layers | {"fc": nn.Linear(width, 25)})


def lively(layers):
    """With PyTorch's own small start, any outputs would agree to 1e-4."""
    net, generator = nn.ModuleDict(layers).requires_grad_(False), torch.Generator().manual_seed(0)
    for weights in net.parameters():
        weights.normal_(0, 1.6 / weights.shape[-1] ** 0.5, generator=generator)
    return net


def save(path, net, settings=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    torch.save({f"_orig_mod.{n}": t for n, t in net.state_dict().items()}, path, **options)
    if settings is not None:
        path.with_name(f"{path.name}.cfg").write_bytes(pickle.dumps(settings))
        keys = map(prior_file._their_key, FULL.last_moves)
        prior = {key: [*map(float, row), 0] for key, row in zip(keys, RULE, strict=True)}
        path.with_name("llm.pkl").write_bytes(pickle.dumps(prior))
    return path


@pytest.fixture(scope="module")
def lived():
    """Two whole games, their states, and what each seat saw of them."""
    partner = Partner.told(FULL, "colour")
    played = matches.match(FULL, partner, partner, 2).games

    def views(played):
        states, _ = games.replay(FULL, played)
        see = lambda role: games.each_move(lambda s: observation.private(FULL, "obl", s, role))  # noqa: E731
        return states, see(MOVER)(states), see(WAITER)(states)

    states, moving, waiting = jax.device_get(jax.jit(views)(played))
    turn = np.arange(FULL.max_moves)[:, None] % 2
    seen = [torch.tensor(np.where(turn == seat, moving, waiting)) for seat in (0, 1)]
    assert (~states.done).sum() > 80
    return played, states, seen


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["q", "ppo", "plain"])
def test_an_agent_gives_pytorchs_outputs_over_whole_games(tmp_path, lived, kind):
    theirs, (_, _, (seen, _)) = torch_agent(kind), lived
    settings = {key: value for key, value in Q.items() if (kind, key) != ("ppo", "vdn")}
    ours = imported(save(tmp_path / "model0.pthw", theirs, settings))
    if kind == "plain":
        x = theirs.lstm(theirs.net(seen))[0]
    else:
        x = theirs.priv_net(seen) * theirs.lstm(theirs.publ_net(seen[..., 125:]))[0]
    choices, values = jax.jit(ours.unroll)(ours.params, (seen.numpy(), seen.numpy()[..., 125:]))
    assert theirs.fc_a(x).std(dim=1).mean() > 0.02
    np.testing.assert_allclose(choices, theirs.fc_a(x), atol=1e-4)
    np.testing.assert_allclose(values, theirs.fc_v(x)[..., 0], atol=1e-4)
    np.testing.assert_allclose(ours.bonus, 0.02 * RULE * (kind != "ppo"), rtol=1e-6)


@pytest.mark.slow
def test_a_belief_gives_pytorchs_outputs_over_whole_games(tmp_path, lived):
    theirs, (played, states, seen) = torch_belief(), lived
    ours = imported(save(tmp_path / "latest.pthw", theirs))
    first, second = (theirs.lstm(theirs.net(view))[0] for view in seen)
    memory = torch.where(torch.arange(80)[:, None] % 2 == 0, first, second).reshape(160, 1, 512)
    cards = (
        torch.tensor(states.hands.cards[:, :, MOVER]).reshape(160, 5, 1) == torch.arange(25)
    ).float()
    before = theirs.emb(torch.cat([0 * cards[:, :1], cards[:, :-1]], 1))
    logits = theirs.fc(theirs.auto_regress(torch.cat([before, memory.expand(-1, 5, -1)], 2))[0])
    nats = -(logits.log_softmax(-1) * cards).sum((1, 2)).reshape(2, 80).numpy() * ~states.done
    np.testing.assert_allclose(jax.jit(ours.surprise)(played).model, nats, atol=1e-4)


def test_an_old_file_with_its_own_hand_blanked_and_its_settings_in_the_log(tmp_path):
    net = torch_agent("q", 8)
    new = imported(save(tmp_path / "model0.pthw", net, Q))
    net.priv_net[0].weight = nn.Parameter(
        torch.cat([torch.ones(8, 125), net.priv_net[0].weight], 1)
    )
    save(old := tmp_path / "model1.pthw", net, _use_new_zipfile_serialization=False)
    with pytest.raises(GuiderailError, match=r"neither model1\.pthw\.cfg nor train\.log"):
        imported(old)
    legacy = {key: value for key, value in Q.items() if key != "vdn"} | {"method": "iql"}
    log = f"starting\n{pprint.pformat(legacy, width=30)}\nepoch 0 {{'a': 1}}\n"
    (tmp_path / "train.log").write_text(log, newline="\r\n")
    _, (agent,) = named_players(str(old))
    assert jax.tree.all(jax.tree.map(np.array_equal, agent, new))
    assert instruction_of(str(old), agent).startswith("A rank hint")
    (tmp_path / "train.log").write_text("{'vdn': __import__('os').abort()}\n")
    with pytest.raises(GuiderailError, match="does not start with its run's settings"):
        imported(old)


@pytest.mark.parametrize("file", ["model0.pthw", "model0.pthw.cfg", "llm.pkl"])
def test_a_pickle_off_the_allow_list_stays_shut(tmp_path, file):
    class Maker:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    path = save(tmp_path / "model0.pthw", torch_agent("q", 8), Q)
    with (tmp_path / file).open("wb") as opened:
        (torch.save if file == path.name else pickle.dump)({"fc_a.weight": Maker()}, opened)
    with pytest.raises(GuiderailError, match=r"mkdir is not on the allow-list\), so it stays shut"):
        imported(path)
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"fc_v.bias": None}, "it lacks 'fc_v.bias'"),
        ({"fc_b.bias": torch.zeros(1)}, "tensors of another network, such as 'fc_b.bias'"),
        ({"priv_net.0.weight": torch.zeros(8, 838)}, "private_0/kernel' does not fit"),
        ({"lstm.weight_hh_l1": torch.zeros(7)}, "do not have the paper's shapes"),
        ({"fc_v.bias": torch.tensor([np.nan])}, "is not finite"),
        ({"fc_v.bias": torch.zeros(1).expand(10**6, 10**6)}, "more than the limit of 500 MB"),
        ({"fc_v.bias": "text"}, "should map names to tensors"),
    ],
)
def test_another_network_is_refused(tmp_path, change, message):
    tensors = torch_agent("q", 8).state_dict() | change
    torch.save({n: t for n, t in tensors.items() if t is not None}, path := tmp_path / "a.pthw")
    with pytest.raises(GuiderailError, match=message):
        imported(path)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(GuiderailError, match="no whole PyTorch file"):
        imported(path)


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(content := io.BytesIO(), "w", method) as file:
        for name, data in members.items():
            file.writestr(name, data)
    return content.getvalue()


@pytest.fixture
def drive():
    """A stand-in for Google Drive, which gives whatever `answer` holds."""
    answer = {"status": 200, "missing": 0}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(answer["status"])
            self.send_header("Content-Length", len(answer["body"]) + answer["missing"])
            self.end_headers()
            self.wfile.write(answer["body"])

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}/uc?id=models", answer
        server.shutdown()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"status": 404}, "404"),
        ({"status": 429}, "429"),
        ({"missing": 1000}, "(?i)incomplete|more expected"),
        ({"missing": 10**9}, "over `max_megabytes`|(?i:incomplete)"),
        ({"body": b"<title>Google Drive - Quota exceeded</title>"}, "a page about a quota"),
    ],
)
def test_a_download_that_fails_says_how_to_fetch_by_hand(tmp_path, drive, change, cause):
    url, answer = drive
    answer |= {"body": zipped({"a.pthw": "a"})} | change
    with pytest.raises(GuiderailError, match=cause) as raised:
        archive.download(Source(url=url, max_megabytes=1), tmp_path / "models.zip")
    assert f"open {url} in a browser" in str(raised.value)
    assert "`pretrained: {file: models.zip}`" in str(raised.value)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        *(
            (zipped({"good.pthw": "", name: ""}), "would escape its folder")
            for name in ("../a.pthw", "a/../../a.pthw", "/a.pthw", "..\\a.pthw", "C:a.pthw")
        ),
        (
            zipped({"a.pthw": bytes(600_000), "b.txt": bytes(600_000)}),
            "more than the limit of 1 MB",
        ),
        (zipped({"a.pthw": "a"}, zipfile.ZIP_BZIP2), "should be packed by deflate"),
        (zipped({"a.pthw": "a"})[:-9], "is no zip file that can be read"),
    ],
    ids=range(8),
)
def test_a_bad_archive_is_refused_before_anything_is_written(tmp_path, content, message):
    (packed := tmp_path / "models.zip").write_bytes(content)
    with pytest.raises(GuiderailError, match=message):
        archive.unpack(packed, tmp_path / "in" / "models", 1)
    assert list(tmp_path.iterdir()) == [packed]


def test_the_report_says_that_an_imported_ppo_partner_has_no_prior(tmp_path, monkeypatch):
    project = Project.create(tmp_path, "hanabi")
    monkeypatch.chdir(project.root)
    for learner, told in (("q", False), ("ppo", True)):
        arms = {f"pretrained_{arm}": {"learner": learner} for arm in ("unguided", "model_rank")}
        project.experiment(f"extends: hanabi_pretrained\nstudies: {{hanabi: {{arms: {arms}}}}}")
        study, config = load_experiment("mine").studies["hanabi"]
        assert ("pretrained_model_rank is search alone" in " ".join(study.notes(config))) == told


@pytest.mark.slow
def test_imported_agents_are_a_start_and_evaluate_cross_play_and_adapt(
    tmp_path, drive, monkeypatch
):
    for run, settings in {"icml/iql_rank/a": Q, "icml/iql_baseline/a": {"vdn": 0}}.items():
        save(tmp_path / "models" / run / "model0.pthw", torch_agent("q", 8), settings)
    save(tmp_path / "models/obl_models/ppo/model0.pthw", torch_agent("ppo", 8), {})
    save(tmp_path / "models/icml/iql_baseline/belief/latest.pthw", torch_belief(8))
    files = {str(p.relative_to(tmp_path)): p.read_bytes() for p in tmp_path.rglob("*.*")}
    url, answer = drive
    answer["body"] = zipped(files | {"models/cut/model0.pthw": "PK"})
    project = Project.create(tmp_path / "project", "hanabi")
    monkeypatch.chdir(project.root)
    experiment = f"""
        extends: hanabi_pretrained
        studies:
          hanabi:
            seeds: 1
            learner: ppo
            pretrained: {{url: "{url}", ppo_start: ppo/model0.pthw}}
            network: {{observation: obl, width: 8, layers: 3, memory_layers: 2}}
            ppo: {{moves: null}}
            arms:
              pretrained_model_colour: null
              scripted_rank: {{guide: scripted, instruction: rank}}
            figures: {{action_matrix_overall: null, belief: null, search: null}}
            games: 2
            cross_games: 2
            search: {{deals: 1, belief_games: 2, rollouts: 20, heat: 20}}
        """
    project.experiment(experiment)
    nodes = make_plan(load_experiment("mine")).nodes
    assert (
        nodes["hanabi/train/scripted_rank"].needs["start"] == "hanabi/dataset/pretrained.start_ppo"
    )
    project.run_here("hanabi/dataset/pretrained", "hanabi/dataset/pretrained.start_ppo")
    folder = project / "results/mine/hanabi"
    start = load_agent(folder / "dataset/pretrained.start_ppo/seed_0/weights.safetensors")
    assert start.network == load_experiment("mine").studies["hanabi"][1].network

    project.experiment(experiment.replace("{guide: scripted, instruction: rank}", "null"))
    project.run_here()
    contents = pd.read_csv(folder / "dataset/pretrained/contents.csv")
    assert contents["kind"].value_counts().to_dict() == {"agent": 3, "belief": 1, "refused": 1}
    assert len(pd.read_csv(folder / "cross_play.csv")) == 3
    (deal,) = pd.read_csv(folder / "search.csv").dropna(subset="with_prior").to_dict("records")
    assert (deal["arm"], deal["partner_arm"]) == ("pretrained_unguided", "pretrained_model_rank")
    told = read_header(
        folder / "dataset/pretrained.pretrained_model_rank/seed_0/weights.safetensors"
    )
    assert told.instruction == (project / "prompts/hanabi/rank.txt").read_text().strip()
    assert "Imported from the authors" in (project / "results/mine/report.html").read_text()

    project.experiment(experiment.replace("seeds: 1", "seeds: 2"))
    with pytest.raises(GuiderailError, match=r"1 of the archive's agents match .* 2 are needed"):
        project.run_here("hanabi/dataset/pretrained.pretrained_unguided")
