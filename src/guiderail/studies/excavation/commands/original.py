"""The original's `config_llm.yaml` and model keys, put into the study's own settings."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import Field

from guiderail.envs.excavation.site import Map
from guiderail.errors import GuiderailError
from guiderail.io.yaml_file import Documents
from guiderail.studies.excavation.config import ExcavationArm, ExcavationConfig
from guiderail.studies.excavation.settings import Delegation, Film, Machines, Stuck
from guiderail.study import Count, ModelConfig, Settings, Workspace

PROVIDERS = {"gpt": "openai", "gemini": "gemini", "claude": "anthropic"}


class OriginalConfig(Settings):
    """With the defaults that it ships with."""

    original_map_size: Count | None = None  # the maps are checked against it
    force_delegate_to_rl: bool = False
    force_delegate_to_llm: bool = False
    llm_call_frequency: Count = 15
    use_manual_partitioning: bool = False
    use_random_partitioning: bool = False
    use_exact_number_of_partitions: bool = False
    use_exclusive_assignment: bool = False
    max_num_partitions: Machines = 2
    use_image_prompt: bool = True
    enable_intervention: bool = False
    intervention_check_frequency: Count = 5
    stuck_detection_window: Count = 10
    min_reward_threshold: float = 0.001
    intervention_cooldown: int = Field(3, ge=0)
    enhanced_delegation_prompts: bool = False
    include_stuck_context: bool = False
    compute_bench_stats: bool = True
    use_rendering: bool = True
    visualize_partitions: bool = True
    save_video: bool = True
    grid_rendering: bool = False
    fps: float = Field(10, gt=0, le=50)
    # There is no window to show, and no chat to label.
    use_display: bool = True
    app_name: Any = None
    user_id: Any = None
    session_id: Any = None

    @classmethod
    def read(cls, path: Path) -> "OriginalConfig":
        documents = Documents()
        return documents.validate(cls, documents.read(path))

    @property
    def arm(self) -> ExcavationArm:
        """Manual wins over random, and the operator over the policy, as they do there."""
        manual, random = self.use_manual_partitioning, self.use_random_partitioning
        partition = "manual" if manual else "random" if random else "model"
        llm, rl = self.force_delegate_to_llm, self.force_delegate_to_rl
        force = "operator" if llm else "driver" if rl else None
        asks = force != "driver" or partition == "model"
        keys = (
            {"guide": "model", "force": force}
            if asks
            else {"guide": "none", "interventions": "none"}
        )
        return ExcavationArm.model_validate(keys | {"partition": partition})

    def size_fault(self, maps: Mapping[str, Sequence[Map]]) -> str | None:
        for level, (map, *_) in maps.items():
            if self.original_map_size not in (None, map.size):
                found = f"the maps of {level} have {map.size} cells a side"
                return f"original_map_size is {self.original_map_size}, but {found}"
        return None

    def applied_to(self, config: ExcavationConfig) -> ExcavationConfig:
        settings: dict[str, Any] = {
            "machines": self.max_num_partitions,
            "exact": self.use_exact_number_of_partitions,
            "exclusive": self.use_exclusive_assignment,
            "pictures": self.use_image_prompt,
            "interventions": ("script" if self.enable_intervention else "none",),
            "delegation": Delegation(
                every=self.llm_call_frequency,
                stuck_context=self.include_stuck_context,
                progress_context=self.enhanced_delegation_prompts,
            ),
            "stuck": Stuck(
                check_every=self.intervention_check_frequency,
                window=self.stuck_detection_window,
                min_reward=self.min_reward_threshold,
                cooldown=self.intervention_cooldown,
            ),
            "film": Film(fps=self.fps, panel_per_region=self.grid_rendering),
        }
        return config.model_copy(update=settings)


def model_of(project: Workspace, name: str, key: str | None, **keys: Any) -> ModelConfig:
    """`key` says whose a model is, where config/models.yaml and its name do not."""
    if key is None:
        return project.model_named(name, **keys)
    if not (provider := PROVIDERS.get(key.lower())):
        raise GuiderailError(f"--model_key: should be one of {', '.join(PROVIDERS)}")
    model = project.model_named(name if "/" in name else f"{provider}/{name}", **keys)
    if model.provider != provider:
        raise GuiderailError(f"--model_key: '{model.name}' is no model of {provider}'s")
    return model
