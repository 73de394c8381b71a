"""Which stages an edit to a study's file would run again."""

from contextlib import chdir

from guiderail.io.shipped import PACKAGE
from guiderail.pipeline.plan.config import load_experiment
from guiderail.pipeline.plan.planner import make_plan

PLANNING = ("stages.py", "config.py", "notes.py", "metrics.py")


class Dependencies:
    def __init__(self, project, study):
        with chdir(project.root):
            nodes = make_plan(load_experiment("mine")).nodes
        self.prefix = f"guiderail/studies/{study}/"
        self.nodes = {id.partition("/")[2]: n for id, n in nodes.items() if id.startswith(study)}

    def counting(self, file, kind=""):
        """The names of the stages of that kind, or the ids of all."""
        path = f"guiderail/{file}" if file.startswith("envs/") else self.prefix + file
        assert (PACKAGE.parent / path).is_file()
        ids = {id for id, node in self.nodes.items() if path in node.recipe.code}
        return {id.removeprefix(f"{kind}/") for id in ids if id.startswith(kind)}

    def on_planning(self):
        commands = "commands.py" if "manipulation" in self.prefix else "commands/app.py"
        files = [
            file for file in (*PLANNING, commands) if (PACKAGE.parent / self.prefix / file).exists()
        ]
        return {id for file in files for id in self.counting(file)}
