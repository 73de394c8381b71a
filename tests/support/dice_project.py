import shutil

from support.project import SUPPORT

# Decided at the second look.
LATE = (
    "arms: {unguided: {guide: none}, model: {guide: model}}, "
    "seeds: {looks: [10, 15, 20]}, gains: {late: 1}"
)


def with_dice(project, keys):
    """Installs the study of dice.py beside the project, and makes it the experiment."""
    project.write(
        "site/dice-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: dice\nVersion: 1\n"
    )
    project.write(
        "site/dice-1.dist-info/entry_points.txt", "[guiderail.studies]\ndice = dice:STUDY\n"
    )
    shutil.copy(SUPPORT / "dice.py", project / "site")
    project.experiment(
        f"{{model: HuggingFaceTB/SmolLM2-135M-Instruct, studies: {{dice: {{{keys}}}}}}}"
    )
    return project
