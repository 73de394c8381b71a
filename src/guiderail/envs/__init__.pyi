from . import minigrid as minigrid
from . import mountain_car as mountain_car
from .core import JaxEnv as JaxEnv
from .core import State as State
from .registry import make as make
from .registry import make_jax as make_jax
from .task import Task as Task
