from .adapters.checked import CheckedEnv as CheckedEnv
from .adapters.spec import EnvSpec as EnvSpec
from .adapters.spec import Words as Words
from .adapters.user_code import Reader as Reader
from .core import JaxEnv as JaxEnv
from .core import State as State
from .registry import make as make
from .registry import make_jax as make_jax
