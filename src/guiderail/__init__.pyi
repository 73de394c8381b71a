from . import envs as envs
from .api.comparing import compare as compare
from .api.models import get_model as get_model
from .api.result import Result as Result
from .api.running import run as run
from .errors import GuiderailError as GuiderailError
from .guidance.guides import ModelGuide as ModelGuide
from .guidance.scrambling import scrambled as scrambled
