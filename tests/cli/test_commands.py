import pytest

from support.providers import MODELS, Fail, Say

pytestmark = pytest.mark.slow


def test_compare_prints_csv_or_one_message(project):
    rows = "".join(
        f"{arm},{seed},{value}\n" for arm, value in (("NA", 0), ("b", 1)) for seed in range(10)
    )
    project.write("t.csv", "arm,seed,won\n" + rows)
    command = ("guiderail", "compare", "t.csv", "--metric", "won", "--baseline")
    header, row = project.run(*command, "NA", "--lower-is-better").splitlines()
    assert header == (
        "study,task,backend,condition,arm,baseline,metric,primary,seeds,difference,low,high,"
        "test,p,p_adjusted,verdict"
    )
    assert row.startswith(",,,,b,NA,won,True,10,1,")
    assert row.endswith(",worse")
    assert (
        project.run(*command, "c", fails=True)
        == "error: t.csv: has no arm 'c'; choose from: NA, b\n"
    )


def test_ask_pays_once_unless_told_and_prints_text_as_text(project, server):
    ask = ("guiderail", "ask", "--model", "gpt-4o", "--api-base", server.address(), "Hello?")
    server.script = [Say("Hi \x1b[2J there"), Fail(401)]
    assert "Hi \\x1b[2J there\n" in project.run(*ask)
    assert "replayed from the store" in project.run(*ask)
    refused = project.run(*ask, "--fresh", fails=True)
    assert "check OPENAI_API_KEY" in refused
    assert "Traceback" not in refused
    assert len(server.seen) == 2
    assert "did you mean 'gpt-4o'" in project.run(
        "guiderail", "ask", "--model", "gpt4o", "Hi", fails=True
    )


def test_a_fresh_process_asks_anthropic_and_no_other_host(project, server, stray_connections):
    """LiteLLM would fetch a table on its first such call, which a test's own process has made."""
    server.script = [Say("Hi")]
    model = ("--model", MODELS["anthropic"], "--api-base", server.address("anthropic"))
    project.run("guiderail", "ask", *model, "Hello?")
    assert [seen.provider for seen in server.seen] == ["anthropic"]
    assert not stray_connections.exists()


def test_a_transcript_can_be_read(finished_once):
    view = finished_once.run("guiderail", "transcript", "results/mine")
    assert "    Your partner said 4. Which ball do you pick?" in view
    assert "5 questions in 5 calls" in view


def test_check_works_from_a_subfolder_and_names_a_missing_key(project):
    project.experiment("{extends: smoke, model: o3, budget_usd: 1}")
    output = project.run("sh", "-c", "cd prompts && guiderail check", fails=True)
    assert "20 of 20 stages to run" in output
    assert "problem: 'o3' needs a key; set the environment variable OPENAI_API_KEY" in output
