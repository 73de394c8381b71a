from .arm import Arm as Arm
from .learners import PPO as PPO
from .learners import Learner as Learner
from .learners import OwnTrainer as OwnTrainer
from .runs import RunResult as RunResult
from .runs import run_arm as run_arm
